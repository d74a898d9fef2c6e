-- Adds ARGV[4] to the seconds that the bolt ARGV[3] has been at work.
redis.call('HINCRBYFLOAT', prefix .. 'seconds', ARGV[3], ARGV[4])
-- Then come the task, and the bytes of its tables.
redis.call('HSET', prefix .. 'memory', ARGV[5], ARGV[6])
-- And each edge out of it, with the bytes that it has carried since the last report.
for at = 7, #ARGV, 2 do
  redis.call('HINCRBY', prefix .. 'sent', ARGV[at], ARGV[at + 1])
end
