-- The keys of a run's sessions; ../../redis_store.py says what they hold.
-- include cookie_jars

local function table_key(run, name) return Key.OF_FEATURE(run.id, 'session-table:' .. name) end

local function jar_key(run, session) return Key.OF_FEATURE(run.id, 'session-cookies:' .. session) end

-- A `SessionState`, for its phase, generation, proxy and token. Its other fields hold text from pages, and cjson
-- refuses the escape of a lone surrogate. So each escape from \ud000 upwards is first made into a harmless one.
local function read_session(text)
  return cjson.decode((text:gsub('\\ud', '\\u1')))
end
