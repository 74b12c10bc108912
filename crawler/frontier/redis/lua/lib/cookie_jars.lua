-- A session's cookie jar is one hash, so that it can be dropped at once. For each site, the hash holds a JSON object
-- of cookies by key. Until a site sets a cookie, the session has those that the user gave for it.
-- include runs

local function site_cookies(run, jar, site)
  return cjson.decode(call('HGET', jar, site) or call('HGET', Key.GIVEN_COOKIES(run.id), site) or '{}')
end

-- Each change is a `CookieChange`; see feedback.py.
local function change_jar(run, jar, changes)
  local sites = {}
  for _, change in ipairs(changes) do
    local site, key, json = change[1], change[2], change[3]
    sites[site] = sites[site] or site_cookies(run, jar, site)
    sites[site][key] = json ~= '' and json or nil
  end
  for site, cookies in pairs(sites) do call('HSET', jar, site, cjson.encode(cookies)) end
end
