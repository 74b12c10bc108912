-- Accept a batch of seeds, and widen the scope to them.
-- Takes:   run, seeder; candidates; sites; private hosts; origins with their credentials; cookies;
--          last_at, when the caller's last batch went in. ARGV[3] is the payload for refusals.
-- Returns: gone, full or forgotten, if Redis has lost that batch; or added, messages and at
-- include admission
-- include fetches

local run = get_run(args.run)
if is_gone(run) then return { gone = true } end
if run.seeded_at < args.last_at then return { forgotten = true } end
if FULL then return { full = true } end
run.seeded_at = max(run.seeded_at, NOW)
call('HSET', run_key(run, 'seeders'), args.seeder, NOW)
for _, site in ipairs(args.sites) do add_to_scope(run, site) end
for _, name in ipairs(args.private) do call('SADD', run_key(run, 'private'), name) end
for origin, credentials in pairs(args.origins) do
  call(credentials == '' and 'HSETNX' or 'HSET', run_key(run, 'origins'), origin, credentials)
end
keep_cookies(run, args.cookies)

local before = run.discovered
local _, entries = admit(run, args.candidates)
if #entries > 0 then add_to_outbox(run, ARGV[3], entries, '') end
return { added = run.discovered - before, messages = messages, at = run.seeded_at }
