-- The privileges that come with being a seed.
-- include base

-- Give the hosts and origins of some seeds their privileges; see `Access` in protocol.py.
local function grant_access(run, private_hosts, origins)
  for _, name in ipairs(private_hosts) do call('SADD', Key.PRIVATE_HOSTS(run.id), name) end
  for origin, credentials in pairs(origins) do
    call(credentials == '' and 'HSETNX' or 'HSET', Key.ORIGINS(run.id), origin, credentials)
  end
end
