-- A topology that was refused the name has no say.
local holder = redis.call('GET', lease)
if holder == ARGV[2] then
  redis.call('PEXPIRE', lease, LEASE_MS)
end
if holder == ARGV[2] or not holder then
  redis.call('HSET', state, 'trouble', ARGV[3])
end
