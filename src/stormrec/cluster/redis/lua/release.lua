if redis.call('GET', lease) == ARGV[2] then
  redis.call('DEL', lease)
end
