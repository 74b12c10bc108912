-- Remove a run from its crawl. The caller then removes the run's other keys, in batches.
-- Takes:   name, run
-- include runs

if call('HGET', Key.CRAWLS(), args.name) == args.run then call('HDEL', Key.CRAWLS(), args.name) end
remove_from_running(args.run)
call('SADD', Key.DELETED(), args.run)
call('DEL', Key.RUN(args.run))
return {}
