-- Returns the generations that are still in use.
if redis.call('HGET', state, 'fence') == fence_of(ARGV[2]) then
  redis.call('DEL', state, front)
end
return {redis.call('HGET', live_front, 'generation'), redis.call('HGET', front, 'generation')}
