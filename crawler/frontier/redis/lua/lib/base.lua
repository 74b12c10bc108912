-- What every script starts with: its arguments, the clock, and access to hashes.
--
-- Times are milliseconds on Redis's clock, because the workers' clocks disagree. The keys, the fields and the
-- constants in capitals that are not defined in Lua all come from layout.py.

local PREFIX = ARGV[1]
local args = cjson.decode(ARGV[2])
local call, min, max, floor = redis.call, math.min, math.max, math.floor

local DAY = 86400000

-- Redis checks its memory limit only at a script's first write. This SET normally changes nothing, but fails if
-- Redis is full. The DEL then counts as the first write, so the script can still run to its end. Scripts that
-- would start new work look at FULL and refuse.
local probe = redis.pcall('SET', Key.FORMAT(), FORMAT, 'NX')
local FULL = type(probe) == 'table' and probe.err ~= nil
-- If the DEL fails too, Redis refuses all writes, as on a full disk. The caller then waits, unless it only reads.
local deleted = FULL and redis.pcall('DEL', Key.NOTHING())
local WRITE_REFUSAL = type(deleted) == 'table' and deleted.err or nil
if WRITE_REFUSAL and not args.reads_only then return deleted end

-- Whatever may write in the current format calls this, so that an older Crawlery refuses the state from then on.
local function upgrade_format()
  if tonumber(call('GET', Key.FORMAT()) or FORMAT) < FORMAT then call('SET', Key.FORMAT(), FORMAT) end
end

-- A hash is read once into a table, and `save` writes back the fields that changed. A field that is not stored
-- reads as 0. layout.py declares every field, and a test fails if a script uses any other.
local ZEROS = { __index = function() return 0 end }
local loaded = {}

local function hash(key, is_new)
  local cached = loaded[key]
  if cached then return cached.fields end
  local fields, before = {}, {}
  local flat = is_new and {} or call('HGETALL', key)
  for i = 1, #flat, 2 do
    local name = flat[i]
    local value = TEXT_FIELDS[name] and flat[i + 1] or tonumber(flat[i + 1])
    fields[name], before[name] = value, value
  end
  loaded[key] = { fields = setmetatable(fields, ZEROS), before = before }
  return fields
end

local function delete_hash(key)
  loaded[key] = nil
  call('DEL', key)
end

local function save()
  for key, cached in pairs(loaded) do
    local changed, fields, before = {}, cached.fields, cached.before
    if not cached.read_only then
      for name, value in pairs(fields) do
        if value ~= (before[name] or 0) then
          changed[#changed + 1], changed[#changed + 2] = name, value
        end
      end
      for name in pairs(before) do
        if rawget(fields, name) == nil then call('HDEL', key, name) end
      end
    end
    if #changed > 0 then
      call('HSET', key, unpack(changed))
      if cached.lifetime then call('PEXPIRE', key, floor(cached.lifetime)) end
    end
  end
end

local cluster = hash(Key.CLUSTER())

-- Every stored time would lie in the future if Redis's clock were set back. So NOW goes on from the last heartbeat's
-- time, and stays ahead of that clock by the size of the step.
local clock = call('TIME')
local NOW = clock[1] * 1000 + floor(clock[2] / 1000) + cluster.clock_offset
if NOW < cluster.swept_at then
  cluster.clock_offset, NOW = cluster.clock_offset + cluster.swept_at - NOW, cluster.swept_at
end

local function expiring_hash(key, lifetime)
  local fields = hash(key)
  loaded[key].lifetime = max(lifetime, loaded[key].lifetime or 0)
  return fields
end
