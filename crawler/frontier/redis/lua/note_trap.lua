-- Keep the first example of a URL pattern that has been taken for a trap; see crawler/traps.
-- Takes:   run; pattern; example
-- Returns: is_new
-- include runs

local run = get_run(args.run)
return { is_new = not is_gone(run) and not FULL and call('HSETNX', Key.TRAPS(run.id), args.pattern, args.example) == 1 }
