-- Remove a run from its crawl. The caller then removes the keys of doomed runs, in batches.
-- Takes:   name, run
-- include base

if call('HGET', P .. 'crawls', args.name) == args.run then call('HDEL', P .. 'crawls', args.name) end
call('SREM', P .. 'running', args.run)
call('SADD', P .. 'doomed', args.run)
call('DEL', P .. 'run:' .. args.run)
return {}
