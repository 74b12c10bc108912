-- Queue a batch of requests again that failed or were skipped as a trap. One that is queued already is left alone.
-- Takes:   run; candidates; by_worker, if it is not the user who asks, so that the run's other state stays as it is
-- Returns: added; released
-- include admission
-- include dedicated

local run, added = get_run(args.run), 0
for _, candidate in ipairs(is_gone(run) and {} or args.candidates) do
  local id, name, _, priority, _, entry = unpack(candidate)
  local failure = call('HGET', Key.FAILED(run.id), id)
  if failure and (not args.by_worker or failure:match('%S+$') == Reason.TRAP) then
    local run_host = get_run_host(run, name)
    call('HDEL', Key.FAILED(run.id), id)
    local pages, items, reason = failure:match('^(%d) (%d+) (.*)')
    local outcome = reason == Reason.TRAP and 'skipped' or 'failed'
    count_stat(run, outcome .. ':' .. reason, -1)
    run[outcome], run_host[outcome] = run[outcome] - 1, run_host[outcome] - 1
    if reason == Reason.TRAP then run_host.accepted = run_host.accepted + 1 end
    -- The next result replaces the items that the spider's on_error gave.
    run.pages, run.items, run.retried_items = run.pages - pages, run.items - items, run.retried_items + items
    if not args.by_worker then run_host.unanswered, run_host.down_until = 0, 0 end
    hold_open(run)
    if run.state == 'finished' then set_state(run, 'running') end
    queue_or_lease(run, name, priority, entry, false)
    added = added + 1
  end
end
if added > 0 and not args.by_worker then run.fresh_starts, run.serial = run.fresh_starts + 1, 0 end
return { added = added, released = released }
