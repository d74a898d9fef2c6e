-- Take the lease if it is free. Returns its holder.
if (redis.call('GET', lease) or ARGV[2]) == ARGV[2] then
  redis.call('SET', lease, ARGV[2], 'PX', LEASE_MS)
end
return redis.call('GET', lease)
