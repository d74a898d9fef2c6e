local parent, checkpoint, number, tasks, cuts, kept = unpack(ARGV, 3)
local pieces, index = of_generation('pieces'), of_generation('index')
local committed = redis.call('HGET', state, 'checkpoint')
if committed == checkpoint then
  return
end

-- 1. Everything must be there, before anything changes.
local staged = redis.call('HGETALL', of_generation('staged'))
local totals, missing = redis.call('HVALS', of_generation('savers')), 0
for _, total in ipairs(totals) do
  missing = missing + total
end
for at = 1, #staged, 2 do
  missing = missing - redis.call('HEXISTS', pieces, staged[at])
end
if committed ~= parent or #totals ~= tonumber(tasks) or missing ~= 0 then
  return redis.error_reply('ENDED a checkpoint is not whole')
end

-- 2. A piece is named "table:group:batch". The index lists each group's batches from its base.
for at = 1, #staged, 2 do
  local group = string.match(staged[at], '^(.*):')
  local batches = redis.call('HGET', index, group) or ''
  if staged[at + 1] == '1' then
    for batch in string.gmatch(batches, '%d+') do
      redis.call('HDEL', pieces, group .. ':' .. batch)
    end
    batches = ''
  end
  redis.call('HSET', index, group, batches .. ' ' .. number)
end
redis.call('UNLINK', of_generation('staged'), of_generation('savers'))

-- 3. Only rows that were written after this checkpoint can still need repair.
for _, name in ipairs(redis.call('SMEMBERS', of_generation('touched'))) do
  if string.match(name, '%d+$') ~= number then
    redis.call('UNLINK', of_generation('touched:' .. name))
    redis.call('SREM', of_generation('touched'), name)
  end
end

redis.call('HSET', state, 'checkpoint', checkpoint)
redis.call('HDEL', state, 'trouble')
if kept ~= '0' then
  redis.call('RPUSH', of_generation('journal'), cuts)
  redis.call('LTRIM', of_generation('journal'), -kept, -1)
end
