-- For a dedicated worker: accept requests that no page's commit brings, and end a request that had no lease.
-- Takes:   run, worker; recorded, the run's count of these calls after the worker's last; candidates, private_hosts
--          and origins; ending, with the fingerprint, host, outcome, reason, items, pages and stats of a request, and
--          may_be_retried. ARGV[3] and ARGV[4] are the outbox payload and its files.
-- Returns: recorded and released; must_wait; or nothing, if the worker is replaced or Redis has lost its last call
-- include access
-- include admission
-- include dedicated

local run, ending = get_run(args.run), args.ending
if is_gone(run) or is_replaced(run, args.worker) or run.recorded < args.recorded then return {} end
if FULL or store_is_behind(run) then return { must_wait = true } end
run.recorded = run.recorded + 1
wake_run(run)
grant_access(run, args.private_hosts, args.origins)

local _, refused = admit(run, args.candidates)
if ending and mark_seen(run, ending.fingerprint) then
  local outcome, run_host = ending.outcome, get_run_host(run, ending.host)
  run[outcome], run_host[outcome] = run[outcome] + 1, run_host[outcome] + 1
  run.discovered, run.items, run.pages = run.discovered + 1, run.items + ending.items, run.pages + ending.pages
  run_host.accepted = run_host.accepted + ending.pages
  if ending.reason ~= '' then count_stat(run, outcome .. ':' .. ending.reason) end
  for name, amount in pairs(ending.stats) do count_stat(run, name, amount) end
  if ending.may_be_retried then
    call('HSET', Key.FAILED(run.id), ending.fingerprint, ending.pages .. ' ' .. ending.items .. ' ' .. ending.reason)
  end
  add_to_outbox(run, ARGV[3], refused, ARGV[4])
elseif not ending and #refused > 0 then
  add_to_outbox(run, ARGV[3], refused, '')
end
return { recorded = run.recorded, released = released }
