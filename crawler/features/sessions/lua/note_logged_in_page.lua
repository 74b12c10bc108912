-- Keep a page that a login which the user gave has opened; see given_login.py.
-- Takes:   run; origin; page; replaces, if it is better evidence than a page that is already kept
-- include runs

if not is_gone(get_run(args.run)) then
  call(args.replaces and 'HSET' or 'HSETNX', Key.OF_FEATURE(args.run, 'logged-in-pages'), args.origin, args.page)
end
return {}
