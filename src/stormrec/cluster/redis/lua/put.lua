local name, since, mark = unpack(ARGV, 7)
local rows, fields, count = of_generation('rows:' .. name), {}, 0

-- Noted first, so that a write which runs out of memory halfway is repaired too.
redis.call('SADD', of_generation('touched'), name .. ':' .. since)
redis.call('APPEND', of_generation('touched:' .. name .. ':' .. since), ARGV[3])

-- Readers follow these to know which of their copies to drop.
local id = redis.call('XADD', of_generation('changes:' .. name), 'MAXLEN', 256, '*', mark, ARGV[3])
redis.call('HSET', front, 'version:' .. name, id .. ':' .. mark)

for key, value in each_row() do
  if value then
    fields[count + 1], fields[count + 2], count = key, value, count + 2
  else
    redis.call('HDEL', rows, key)
  end
end
for at = 1, count, 2000 do
  redis.call('HSET', rows, unpack(fields, at, math.min(at + 1999, count)))
end
