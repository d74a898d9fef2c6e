local lists = of_generation('lists:')
for key, value in each_row() do
  redis.call('SET', lists .. key, value or '', 'PX', ARGV[7])
end
