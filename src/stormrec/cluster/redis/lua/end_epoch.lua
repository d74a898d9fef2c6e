if redis.call('HGET', state, 'owner') == ARGV[2] then
  redis.call('HDEL', state, 'fence')
end
