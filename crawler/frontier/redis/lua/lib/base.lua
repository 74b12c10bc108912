-- What every script starts with: its arguments, the check for a full Redis, and the clock.
--
-- Times are milliseconds on Redis's clock, because the workers' clocks disagree. The keys, the fields and the
-- constants in capitals that are not defined in Lua all come from layout.py.
-- include hashes

local PREFIX = ARGV[1]
local args = cjson.decode(ARGV[2])
local NONCE = args.nonce

local DAY = 86400000

-- Redis checks its memory limit only at a script's first write. This SET normally changes nothing, but fails if
-- Redis is full. The DEL then counts as the first write, so the script can still run to its end. Scripts that
-- would start new work look at FULL and refuse.
local probe = redis.pcall('SET', Key.FORMAT(), FORMAT, 'NX')
local FULL = type(probe) == 'table' and probe.err ~= nil
-- If the DEL fails too, Redis refuses all writes, as on a full disk. The caller then waits, unless it only reads.
local deletion = FULL and redis.pcall('DEL', Key.NOTHING())
local WRITE_REFUSAL = type(deletion) == 'table' and deletion.err or nil
if WRITE_REFUSAL and not args.reads_only then return deletion end

-- Whatever may write in the current format calls this, so that an older Crawlery refuses the state from then on.
local function upgrade_format()
  if tonumber(call('GET', Key.FORMAT()) or FORMAT) >= FORMAT then return end
  call('SET', Key.FORMAT(), FORMAT)
  for _, id in ipairs(call('SMEMBERS', Key.RUNNING())) do call('ZADD', Key.WAKE_TIMES(), 0, id) end
end

local cluster = hash(Key.CLUSTER())

-- Every stored time would lie in the future if Redis's clock were set back. So NOW goes on from the last heartbeat's
-- time, and stays ahead of that clock by the size of the step.
local clock = redis.call('TIME')
local NOW = clock[1] * 1000 + floor(clock[2] / 1000) + cluster.clock_offset
if NOW < cluster.swept_at then
  cluster.clock_offset, NOW = cluster.clock_offset + cluster.swept_at - NOW, cluster.swept_at
end
local NOW_TEXT = as_text(NOW)
