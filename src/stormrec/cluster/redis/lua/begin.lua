local owner, epoch, parent, checkpoint, generation, edition = unpack(ARGV, 2, 7)
if redis.call('HGET', state, 'fence') == fence_of(epoch) then
  return
end
local committed = redis.call('HGET', state, 'checkpoint') or ''
if redis.call('GET', lease) ~= owner or committed ~= parent then
  return redis.error_reply('ENDED the lease or the checkpoint has changed')
end

redis.call('HSET', front, 'generation', generation, 'edition', edition, 'flowing', 0)
redis.call('HSET', state, 'owner', owner, 'epoch', epoch, 'fence', fence_of(epoch),
  'checkpoint', checkpoint, unpack(ARGV, 8))

-- What was staged and never committed is of no use.
for _, piece in ipairs(redis.call('HKEYS', of_generation('staged'))) do
  redis.call('HDEL', of_generation('pieces'), piece)
end
redis.call('UNLINK', of_generation('staged'), of_generation('savers'))
redis.call('UNLINK', prefix .. 'memory') -- this epoch may have other tasks
