-- Decide whether a redirect chain gives the items of the page that it has ended on. Only one request may.
-- Takes:   token; fingerprint, the page's; chain, the id of the chain's first request
-- Returns: taken, which is false if another request has the page
-- include seen
-- include leases
-- include nofollow_links

local lease = get_lease(args.token)
if not lease or is_gone(get_run(lease.run)) then return { taken = false } end
local run = get_run(lease.run)

note_ordinary_link(run, args.fingerprint)
local chain = call('HGET', Key.CHAIN_ENDS(run.id), args.fingerprint)
if chain == '' or (not chain and mark_seen(run, args.fingerprint)) then
  chain = args.chain
  call('HSET', Key.CHAIN_ENDS(run.id), args.fingerprint, chain)
end
return { taken = chain == args.chain }
