-- Comes before every script that an epoch runs.
if redis.call('HGET', state, 'fence') ~= fence_of(ARGV[2]) then
  return redis.error_reply('ENDED a task or Redis has restarted, or a later epoch has begun')
end

