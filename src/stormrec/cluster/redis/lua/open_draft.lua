-- Fences out any other rebuild. No generation's number is given out twice.
local name, checkpoint = unpack(ARGV, 2)
local live = tonumber(redis.call('HGET', live_front, 'generation') or 1)
local generation = math.max(live, tonumber(redis.call('HGET', live_state, 'drafts') or 0)) + 1
redis.call('DEL', state, front)
redis.call('HSET', live_state, 'drafts', generation)
redis.call('HSET', state, 'fence', fence_of(name), 'checkpoint', checkpoint)
redis.call('HSET', front, 'generation', generation)
return generation
