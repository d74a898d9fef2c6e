-- The keys of a table's rows that were written since the committed checkpoint.
local keys = {}
for _, name in ipairs(redis.call('SMEMBERS', of_generation('touched'))) do
  if string.match(name, '^(.*):') == ARGV[3] then
    keys[#keys + 1] = redis.call('GET', of_generation('touched:' .. name))
  end
end
return keys
