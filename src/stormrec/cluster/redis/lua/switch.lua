-- Make the draft the live model, and end the epoch. Then come the fields of the new state.
local meaning, edition = unpack(ARGV, 3, 4)
local stored = redis.call('HGET', live_state, 'meaning')
if stored and stored ~= meaning and redis.call('EXISTS', lease) == 1 then
  return redis.error_reply('ENDED a topology with other settings was started meanwhile')
end

-- A query that is under way takes a table with no version for a loss of the model.
for _, field in ipairs(redis.call('HKEYS', live_front)) do
  redis.call('HSETNX', front, field, ARGV[2] .. field)
end
redis.call('HSET', front, 'edition', edition, 'flowing', 0)
redis.call('HSET', live_state, 'checkpoint', redis.call('HGET', state, 'checkpoint'),
  unpack(ARGV, 5))
redis.call('HDEL', live_state, 'fence', 'trouble')
redis.call('RENAME', front, live_front)
redis.call('DEL', state)
