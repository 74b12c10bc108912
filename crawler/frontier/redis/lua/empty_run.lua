-- End a batch of a run's leases, and forget its counts, so that its dedicated worker can start from the beginning.
-- The caller then removes its queues and its seen set, once no lease is left.
-- Takes:   run, worker; cursor
-- Returns: cursor, which is "0" at the end
-- include dedicated
-- include leases

local run = get_run(args.run)
if is_gone(run) or is_replaced(run, args.worker) then return { cursor = '0' } end
local waiting = call('SRANDMEMBER', Key.WAITING(run.id), BATCH)
local page = call('ZSCAN', Key.DEADLINES(), args.cursor, 'COUNT', BATCH)
for _, tokens in ipairs({ waiting, page[2] }) do
  -- The scores that ZSCAN gives between the tokens are the names of no lease.
  for _, token in ipairs(tokens) do
    local lease = get_lease(token)
    if lease and lease.run == run.id then end_lease(lease) end
  end
end
run.queued, run.queued_files, run.queue_bytes, run.spilled, run.spilled_entry_bytes, run.has_parked = 0, 0, 0, 0, 0, 0
run.discovered, run.done, run.failed, run.skipped, run.pages, run.seen, run.splits = 0, 0, 0, 0, 0, 0, 0
run.items, run.duplicate_items, run.retried_items, run.closed = 0, 0, 0, 0
return { cursor = page[1] == '0' and #waiting == BATCH and '00' or page[1] }
