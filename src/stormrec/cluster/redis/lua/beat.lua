redis.call('SET', lease, redis.call('HGET', state, 'owner'), 'PX', LEASE_MS)
if ARGV[3] then
  redis.call('HSET', state, 'progress', ARGV[3])
  redis.call('HSET', front, 'flowing', ARGV[4])
end
