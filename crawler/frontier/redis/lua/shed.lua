-- End queued requests as skipped, by replacing their slices with ones that lack them.
-- Takes:   run; changes, as {host, rank, slice, the new slice or "", a reason for each request that ends};
--          is_last, to allow refills again. The outbox payload of each request follows in ARGV.
-- Returns: skipped; missed, how many of the slices were no longer there
-- include split_queues

local run, skipped, missed, next_payload = get_run(args.run), 0, 0, 3
if is_gone(run) then return { skipped = 0, missed = 0 } end
run.shedding_until = args.is_last and 0 or NOW + LEASE

for _, change in ipairs(args.changes) do
  local name, rank, slice, new_slice, reasons = unpack(change)
  local slices, run_host = Key.SLICES(run.id, rank, name), get_run_host(run, name)
  local position = call('LPOS', slices, slice)
  if position then
    if new_slice == '' then call('LREM', slices, 1, slice) else call('LSET', slices, position, new_slice) end
    for i, reason in ipairs(reasons) do
      count_stat(run, 'skipped:' .. reason)
      add_to_outbox(run, ARGV[next_payload + i - 1], {}, '')
    end
    count_queued(run, run_host, tonumber(rank), -#reasons, 0)
    count_spilled(run, run_host, -#reasons, 0)
    run.skipped, run_host.skipped, skipped = run.skipped + #reasons, run_host.skipped + #reasons, skipped + #reasons
    join_if_only_head(run, name, rank)
  else
    missed = missed + 1
  end
  next_payload = next_payload + #reasons
end
return { skipped = skipped, missed = missed }
