-- The pages that only links with rel="nofollow" have led to so far.
--
-- Such a page is held back if it says "noindex" or "nofollow" itself. An ordinary link to it shows that it is
-- content after all, whether that link is found before the page is fetched or after. If the page was held back, it
-- is then queued again, and its new result replaces the first, as after `crawlery retry`.
-- include queues

local function note_nofollow_link(run, fingerprint)
  run.nofollow_links = run.nofollow_links + call('HSET', Key.NOFOLLOW(run.id), fingerprint, '')
end

local function forget_nofollow_link(run, fingerprint)
  run.nofollow_links = run.nofollow_links - call('HDEL', Key.NOFOLLOW(run.id), fingerprint)
end

local function fetch_again(run, page)
  local run_host = get_run_host(run, page.host)
  count_stat(run, 'done:' .. page.reason, -1)
  run.done, run_host.done, run.pages = run.done - 1, run_host.done - 1, run.pages - page.pages
  run.items, run.retried_items = run.items - page.items, run.retried_items + page.items
  enqueue(run, page.host, page.rank, page.entry)
end

local function note_ordinary_link(run, fingerprint)
  local held_back = run.nofollow_links > 0 and call('HGET', Key.NOFOLLOW(run.id), fingerprint)
  if not held_back then return end
  forget_nofollow_link(run, fingerprint)
  if held_back ~= '' then fetch_again(run, cjson.decode(held_back)) end
end

-- `page` has the host, rank and entry to queue it with, and the reason, pages and items that were counted for it.
local function hold_back(run, fingerprint, page)
  if not call('HGET', Key.NOFOLLOW(run.id), fingerprint) then return fetch_again(run, page) end
  call('HSET', Key.NOFOLLOW(run.id), fingerprint, cjson.encode(page))
end
