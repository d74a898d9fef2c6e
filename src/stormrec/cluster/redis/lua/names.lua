-- Comes before every script. ARGV[1] is the topology's prefix, and ARGV[2] says who is asking.
local prefix = ARGV[1]
local state, front, lease = prefix .. 'state', prefix .. 'front', prefix .. 'lease'
local LEASE_MS = 15000

-- A Redis that restarted, or was replaced by a replica, may have lost writes. So it ends the epoch.
local function fence_of(epoch)
  return epoch .. ' ' .. string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
end

local function of_generation(name)
  return prefix .. redis.call('HGET', front, 'generation') .. ':' .. name
end

