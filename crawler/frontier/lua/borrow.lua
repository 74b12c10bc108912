-- Take a turn and a connection for something that a rendered page loads, or give the connection back.
-- Takes:   token, attempts, owner; host; loan, a name for it; lasts and delay, or report and lasted
-- Returns: wait, which is 0 once it is lent; nothing if the lease or its run is gone
-- include fetches

local CONNECTION_POLL = 25

local lease, loans = own_lease(), P .. 'loans:' .. args.host
if args.report then
  if call('ZREM', loans, args.loan) == 1 and lease then
    local run = get_run(lease.run)
    pace(run, args.host)
    adapt_rate(run, args.host, args.report, NOW - args.lasted)
  end
  wake_host(args.host)
  return {}
end
if not lease or is_gone(get_run(lease.run)) then return {} end
if call('ZSCORE', loans, args.loan) then return { wait = 0 } end

local run, host = get_run(lease.run), get_host(args.host)
if args.delay then run_host(run, args.host).delay = args.delay end
local limits = pace(run, args.host)
local wait = max(limits.due - NOW, connections_in_use(args.host) >= limits.most and CONNECTION_POLL or 0)
if wait > 0 then return { wait = wait } end

spend_clock(args.host, limits)
host.lent_until = max(host.lent_until, NOW + args.lasts)
call('ZREMRANGEBYSCORE', loans, 0, NOW)
call('ZADD', loans, NOW + args.lasts, args.loan)
call('PEXPIREAT', loans, host.lent_until)
return { wait = 0 }
