-- Keep the first example of a URL pattern that has been taken for a trap.
-- Takes:   run; pattern; example; waiting, an encoded request to queue again if the pattern proves to be no trap
-- Returns: is_new
-- include runs

-- Chains are fetched in the order of their gaps, so those that fit are the likeliest to lead somewhere.
local MAX_WAITING_BYTES = 100000

local run = get_run(args.run)
if is_gone(run) or FULL then return { is_new = false } end
local counts, field = Key.OF_FEATURE(run.id, 'repetitions'), 'waiting ' .. args.pattern
if args.waiting and call('HSTRLEN', counts, field) < MAX_WAITING_BYTES then
  call('HSET', counts, field, (call('HGET', counts, field) or '') .. args.waiting .. '\n')
end
return { is_new = call('HSETNX', Key.OF_FEATURE(run.id, 'traps'), args.pattern, args.example) == 1 }
