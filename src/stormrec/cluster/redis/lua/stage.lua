-- Then come each piece's name, whether it is a base, and its data.
local task, total = ARGV[3], ARGV[4]
local pieces, staged = of_generation('pieces'), of_generation('staged')
for at = 5, #ARGV, 3 do
  redis.call('HSET', staged, ARGV[at], ARGV[at + 1])
  redis.call('HSET', pieces, ARGV[at], ARGV[at + 2])
end
if total ~= '' then
  redis.call('HSET', of_generation('savers'), task, total)
end
