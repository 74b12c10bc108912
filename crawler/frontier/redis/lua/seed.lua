-- Accept a batch of seeds, and widen the scope to them.
-- Takes:   run, seeder; candidates, sites, private_hosts, origins and cookies, from a `SeedBatch`;
--          last_at, when the caller's last batch went in. ARGV[3] is the outbox payload for refusals.
-- Returns: gone; full; seeds_lost, if Redis has lost that last batch; or added, released and at
-- include access
-- include admission
-- include dedicated
-- include feedback
-- include cookie_jars

local run = get_run(args.run)
if is_gone(run) then return { gone = true } end
if run.seeded_at < args.last_at then return { seeds_lost = true } end
if FULL then return { full = true } end
run.seeded_at = max(run.seeded_at, NOW)
wake_run(run)
call('HSET', Key.SEEDERS(run.id), args.seeder, NOW)
for _, site in ipairs(args.sites) do add_to_scope(run, site) end
grant_access(run, args.private_hosts, args.origins)
keep_cookies(run, args.cookies)
change_jar(run, Key.GIVEN_COOKIES(run.id), args.cookies)

if run.dedicated == 1 then return { added = keep_given_seeds(run, args.candidates), at = run.seeded_at } end

local before = run.discovered
local _, entries = admit(run, args.candidates)
if #entries > 0 then add_to_outbox(run, ARGV[3], entries, '') end
return { added = run.discovered - before, released = released, at = run.seeded_at }
