SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.crawlery_attachments (
    run bigint NOT NULL,
    page bigint NOT NULL,
    kind text NOT NULL,
    sequence bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.crawlery_bodies (
    name text NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE public.crawlery_captures (
    run bigint NOT NULL,
    page bigint NOT NULL,
    sequence bigint NOT NULL,
    key bigint NOT NULL,
    is_seed boolean NOT NULL,
    status integer,
    body text,
    data text NOT NULL
);
CREATE TABLE public.crawlery_duplicate_items (
    id bigint NOT NULL,
    run bigint NOT NULL,
    page bigint NOT NULL,
    sequence bigint NOT NULL,
    data text NOT NULL,
    type text NOT NULL,
    key text NOT NULL,
    file_links text,
    from_failure boolean NOT NULL
);
CREATE SEQUENCE public.crawlery_duplicate_items_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.crawlery_duplicate_items_id_seq OWNED BY public.crawlery_duplicate_items.id;
CREATE TABLE public.crawlery_files (
    name text NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE public.crawlery_format (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.crawlery_item_keys (
    run bigint NOT NULL,
    key text NOT NULL,
    page bigint NOT NULL,
    sequence bigint NOT NULL,
    from_failure boolean NOT NULL
);
CREATE TABLE public.crawlery_items (
    id bigint NOT NULL,
    run bigint NOT NULL,
    page bigint NOT NULL,
    sequence bigint NOT NULL,
    data text NOT NULL,
    type text,
    key text,
    file_links text
);
CREATE SEQUENCE public.crawlery_items_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.crawlery_items_id_seq OWNED BY public.crawlery_items.id;
CREATE TABLE public.crawlery_runs (
    run bigint NOT NULL,
    id text NOT NULL,
    crawl text NOT NULL,
    number integer NOT NULL,
    started_at double precision NOT NULL,
    state text NOT NULL,
    setup text,
    item_key text,
    duplicate_items bigint DEFAULT '0'::bigint NOT NULL,
    health text,
    finished_through bigint
);
CREATE VIEW public.crawlery_latest_runs AS
 SELECT r.crawl,
    r.number,
    r.run,
    (r.state = 'complete'::text) AS complete
   FROM public.crawlery_runs r
  WHERE (r.run = ( SELECT crawlery_runs.run
           FROM public.crawlery_runs
          WHERE ((crawlery_runs.crawl = r.crawl) AND (crawlery_runs.state = ANY (ARRAY['open'::text, 'complete'::text])))
          ORDER BY crawlery_runs.number DESC, crawlery_runs.run DESC
         LIMIT 1));
CREATE TABLE public.crawlery_pages (
    run bigint NOT NULL,
    id bigint NOT NULL,
    url text NOT NULL,
    outcome text NOT NULL,
    reason text,
    detail text,
    status integer,
    depth integer NOT NULL,
    referrer text,
    parent bigint,
    method text NOT NULL,
    parser text NOT NULL,
    attempts integer NOT NULL,
    fetched_at double precision NOT NULL,
    seconds double precision,
    size bigint,
    media_type text,
    location text,
    request bytea,
    sequence bigint NOT NULL,
    url_hash bigint NOT NULL,
    session text,
    proxy text,
    file text
);
CREATE VIEW public.crawlery_latest_items AS
 SELECT r.crawl,
    r.number,
    i.id,
    p.url,
    to_timestamp(p.fetched_at) AS fetched_at,
    (
        CASE
            WHEN (strpos(i.data, '\u'::text) = 0) THEN i.data
            ELSE regexp_replace(replace(i.data, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'gi'::text)
        END)::jsonb AS data,
    COALESCE(i.type, p.parser) AS type
   FROM ((public.crawlery_latest_runs r
     JOIN public.crawlery_items i ON ((i.run = r.run)))
     CROSS JOIN LATERAL ( SELECT crawlery_pages.run,
            crawlery_pages.id,
            crawlery_pages.url,
            crawlery_pages.outcome,
            crawlery_pages.reason,
            crawlery_pages.detail,
            crawlery_pages.status,
            crawlery_pages.depth,
            crawlery_pages.referrer,
            crawlery_pages.parent,
            crawlery_pages.method,
            crawlery_pages.parser,
            crawlery_pages.attempts,
            crawlery_pages.fetched_at,
            crawlery_pages.seconds,
            crawlery_pages.size,
            crawlery_pages.media_type,
            crawlery_pages.location,
            crawlery_pages.request,
            crawlery_pages.sequence,
            crawlery_pages.url_hash,
            crawlery_pages.session,
            crawlery_pages.proxy,
            crawlery_pages.file
           FROM public.crawlery_pages
          WHERE ((crawlery_pages.run = i.run) AND (crawlery_pages.id = i.page))
         LIMIT 1) p);
CREATE VIEW public.crawlery_latest_pages AS
 SELECT r.crawl,
    r.number,
    p.url,
    p.outcome,
    p.reason,
    p.detail,
    p.status,
    p.depth,
    p.referrer,
    p.method,
    p.parser,
    p.attempts,
    to_timestamp(p.fetched_at) AS fetched_at,
    p.seconds,
    p.size,
    p.media_type,
    p.location,
    p.session,
    p.proxy,
    p.file
   FROM (public.crawlery_latest_runs r
     JOIN public.crawlery_pages p ON ((p.run = r.run)));
CREATE TABLE public.crawlery_queue_blocks (
    run bigint NOT NULL,
    id text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.crawlery_refusals (
    run bigint NOT NULL,
    url_hash bigint NOT NULL,
    url text NOT NULL,
    reason text NOT NULL,
    referrer text
);
CREATE TABLE public.crawlery_run_bodies (
    run bigint NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.crawlery_run_files (
    run bigint NOT NULL,
    name text NOT NULL
);
CREATE SEQUENCE public.crawlery_runs_run_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.crawlery_runs_run_seq OWNED BY public.crawlery_runs.run;
CREATE TABLE public.crawlery_store (
    id text NOT NULL,
    project text
);
ALTER TABLE ONLY public.crawlery_duplicate_items ALTER COLUMN id SET DEFAULT nextval('public.crawlery_duplicate_items_id_seq'::regclass);
ALTER TABLE ONLY public.crawlery_items ALTER COLUMN id SET DEFAULT nextval('public.crawlery_items_id_seq'::regclass);
ALTER TABLE ONLY public.crawlery_runs ALTER COLUMN run SET DEFAULT nextval('public.crawlery_runs_run_seq'::regclass);
INSERT INTO public.crawlery_bodies VALUES ('02911db71c74356063e39b9e69c15d837e060bce39116c63545fc07947a93f04', '\x28b52ffd2038c101003c21646f63747970652068746d6c3e3c7469746c653e42756c623c2f7469746c653e3c7020636c6173733d227072696365223e323c2f703e');
INSERT INTO public.crawlery_bodies VALUES ('02fc7c18e84e867660c23690b5ad14ad39bc84c6569ef6f219d635382c28fd77', '\x28b52ffd203ad101003c21646f63747970652068746d6c3e3c7469746c653e526164696f3c2f7469746c653e3c7020636c6173733d227072696365223e35303c2f703e');
INSERT INTO public.crawlery_bodies VALUES ('12eee200b68b4125b7254c6d1ea863cc8f437615b6e6416a6462c005353221bd', '\x28b52ffd20242101003c21646f63747970652068746d6c3e3c7469746c653e4f75746c65743c2f7469746c653e');
INSERT INTO public.crawlery_bodies VALUES ('1f0ada5bd572a1cad306e5da11d8003c1adc8f175513df524a00ad9b5e3ea5e3', '\x28b52ffd203ad101003c21646f63747970652068746d6c3e3c7469746c653e4d697865723c2f7469746c653e3c7020636c6173733d227072696365223e34303c2f703e');
INSERT INTO public.crawlery_bodies VALUES ('2b96112963207da81d2531cee437bfede3eb871a6ec39959c0f668ae2e5bcaf9', '\x28b52ffd203bd901003c21646f63747970652068746d6c3e3c7469746c653e4b6574746c653c2f7469746c653e3c7020636c6173733d227072696365223e32303c2f703e');
INSERT INTO public.crawlery_bodies VALUES ('2ee32f5ece03681d50a2cf0ad37c6e65a08cb45ac4fe434bc072533bd91b643b', '\x28b52ffd200c6100006f7574206f66206f72646572');
INSERT INTO public.crawlery_bodies VALUES ('80bb030b8960df9b374adcb0c8462cdba52943267a6698d5836135c4b3393cbd', '\x28b52ffd2068bd020062851218a0a56d08935cca570a61626f1c2a19c90bef4798b57f6102687c36ba082b5f5356101a70622551aae238874d2e2040d33ca8ada46436ab8f1cd227c304eafefc708f1ba55d78f260b803040335d3a87acb7402');
INSERT INTO public.crawlery_bodies VALUES ('8db5f247177c2e4da4f749ad0cb98ba4b9b46a70e131b006d1c7059dc38e1535', '\x28b52ffd20400102003c21646f63747970652068746d6c3e3c7469746c653e436166c3a920636c6f636b3c2f7469746c653e3c7020636c6173733d227072696365223e37303c2f703e');
INSERT INTO public.crawlery_bodies VALUES ('907ba78b4545338d3539683e63ecb51cf51c10adc9dabd86e92bd52339f298b9', '\x28b52ffd20094900006e6f7420666f756e64');
INSERT INTO public.crawlery_bodies VALUES ('9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964', '\x28b52ffd60080041080089504e470d0a1a0a000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff');
INSERT INTO public.crawlery_bodies VALUES ('bdb26996f3613e298b7a0c2aca83456d26bd45ba91c1b2820e5e09a6becf9b6b', '\x28b52ffd20a63d03008286151990a76db030510879db8c18173558cecbc45649a1be40e8bfc4c7220e5bfa4ef5b4430e69d1e8fe8ad85b0f6085da6cc03f328641172a79c87601011a3d69b131ba734fe1b3e32409a8fbf4c34d8e8a72e247158a0b04003b37ed54624053c170ace401');
INSERT INTO public.crawlery_bodies VALUES ('cd4376e6cf44bf86ba7198e0fa985cbe6dc6c09f2efb5724aac58789de4b176b', '\x28b52ffd2015a900007b22666f756e64223a205b22746561706f74225d7d');
INSERT INTO public.crawlery_bodies VALUES ('d6cadce22a3196b2357b0d2d76fec3ca08ec948ea24a2591d6ec0f7ab8083168', '\x28b52ffd60c401d50700b20e2d23a0276dff59550df846dfd22c922b934a427692e4ea5f22257fbf7dc7facb0c4ea13a30c9bc9339890ab9ee6bcd8fd460de69dbbbbac480f555cbbeb58d1c1e90c40105f542ef55c22b317138a60bf15360898a66441db12ccb2e7d8989d649d258d1844401066607b29ac0f79ff6a7a4ff120b5e17d89db3261a344d6a4e5b859e9544052e1a9ebdd9dda1af8881bbfe5731fff611aed533e6c0fd2b5ca47565e831c7b542c85dcf7f72b157c6ba86478d009c1800084b023ca27d10c30161021d821ddffd7811b326c24142cc6408870b31f5dd824957dafccc1b04134f1189c999f2c26c8210f91ebcb29558becec3851020c78a13');
INSERT INTO public.crawlery_bodies VALUES ('e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', '\x28b52ffd2000010000');
INSERT INTO public.crawlery_bodies VALUES ('630dfa0b447c6e265184bc0e438dcf4268881d163175b74e7e10c457ccae584f', '\x28b52ffd20a72d03008206151890a76d6b1385d0a366c27f356c6d626b7b3ee80b6a771a03066a57ca37a263d961387b25f7cfa3def90023ed2a01ff5a0a42262568c765047125cd495c8a6e5c43d8cab88083cbfdb9dd16ae24f970830c800504004730b45389014d05c3b19207');
INSERT INTO public.crawlery_bodies VALUES ('068142db7cc98aa6a3ccaddd5305736e48ec4f58c648fe9c4231143d1d23d3ec', '\x28b52ffd2039c901003c21646f63747970652068746d6c3e3c7469746c653e53686164653c2f7469746c653e3c7020636c6173733d227072696365223e393c2f703e');
INSERT INTO public.crawlery_captures VALUES (1, 2861274676721113613, 1886136348200402944, 4987470191212700730, true, NULL, NULL, '{"id":2861274676721113613,"key":4987470191212700730,"url":"https://outlet.test/","method":"GET","fetched_at":1798759792.5014486,"depth":0,"redirects":0,"headers":[],"media_type":"","rendered":false,"cookies":[],"problem":["skipped","no_https",""],"seed":{"bare":true}}');
INSERT INTO public.crawlery_captures VALUES (1, -5598986486403493296, 1886136348219277312, -5381899545871934625, true, 200, 'd6cadce22a3196b2357b0d2d76fec3ca08ec948ea24a2591d6ec0f7ab8083168', '{"id":-5598986486403493296,"key":-5381899545871934625,"url":"http://shop.test/","method":"GET","fetched_at":1798759792.5281901,"depth":0,"redirects":0,"status":200,"headers":[["ETag","\"d6cadce2\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","708"]],"media_type":"text/html","rendered":false,"cookies":["session"],"digest":"d6cadce22a3196b2357b0d2d76fec3ca08ec948ea24a2591d6ec0f7ab8083168","seed":{},"sitemaps":[]}');
INSERT INTO public.crawlery_captures VALUES (1, 5583811773300588711, 1886136348243394560, -3531634728633358075, false, 200, '2b96112963207da81d2531cee437bfede3eb871a6ec39959c0f668ae2e5bcaf9', '{"id":5583811773300588711,"key":-3531634728633358075,"url":"http://shop.test/kettle","method":"GET","fetched_at":1798759792.554444,"depth":1,"redirects":0,"status":200,"headers":[["Last-Modified","Mon, 05 Jan 2026 10:00:00 GMT"],["ETag","\"2b961129\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","59"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"2b96112963207da81d2531cee437bfede3eb871a6ec39959c0f668ae2e5bcaf9"}');
INSERT INTO public.crawlery_captures VALUES (1, -2508657613252450209, 1886136348269608960, -3045495680225450801, true, 200, '12eee200b68b4125b7254c6d1ea863cc8f437615b6e6416a6462c005353221bd', '{"id":-2508657613252450209,"key":-3045495680225450801,"url":"http://outlet.test/","method":"GET","fetched_at":1798759792.5713928,"depth":0,"redirects":0,"status":200,"headers":[["ETag","\"12eee200\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","36"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"12eee200b68b4125b7254c6d1ea863cc8f437615b6e6416a6462c005353221bd","seed":{},"sitemaps":[]}');
INSERT INTO public.crawlery_captures VALUES (1, 5432039188572892447, 1886136348286386176, 354722946526486958, false, 500, '2ee32f5ece03681d50a2cf0ad37c6e65a08cb45ac4fe434bc072533bd91b643b', '{"id":5432039188572892447,"key":354722946526486958,"url":"http://shop.test/fan","method":"GET","fetched_at":1798759792.5967937,"depth":1,"redirects":0,"status":500,"headers":[["Content-Type","text/plain"],["Content-Length","12"]],"media_type":"text/plain","rendered":false,"cookies":[],"digest":"2ee32f5ece03681d50a2cf0ad37c6e65a08cb45ac4fe434bc072533bd91b643b"}');
INSERT INTO public.crawlery_captures VALUES (1, 5458112078613641389, 1886136348300017664, -8794404537236616330, false, NULL, NULL, '{"id":5458112078613641389,"key":-8794404537236616330,"url":"http://shop.test/private","method":"GET","fetched_at":1798759792.6138456,"depth":1,"redirects":0,"headers":[],"media_type":"","rendered":false,"cookies":[],"problem":["skipped","robots","Disallow: /private"]}');
INSERT INTO public.crawlery_captures VALUES (1, -5370159133163832103, 1886136348308406272, 8173772889205480509, false, 200, '02fc7c18e84e867660c23690b5ad14ad39bc84c6569ef6f219d635382c28fd77', '{"id":-5370159133163832103,"key":8173772889205480509,"url":"http://www.shop.test/radio","method":"GET","fetched_at":1798759792.6180885,"depth":1,"redirects":0,"status":200,"headers":[["ETag","\"02fc7c18\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","58"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"02fc7c18e84e867660c23690b5ad14ad39bc84c6569ef6f219d635382c28fd77"}');
INSERT INTO public.crawlery_captures VALUES (1, -5574557107057938726, 1886136348323086336, 6921896823228047857, false, 200, '80bb030b8960df9b374adcb0c8462cdba52943267a6698d5836135c4b3393cbd', '{"id":-5574557107057938726,"key":6921896823228047857,"url":"http://shop.test/toaster","method":"GET","fetched_at":1798759792.6270056,"depth":1,"redirects":0,"status":200,"headers":[["ETag","\"80bb030b\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","104"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"80bb030b8960df9b374adcb0c8462cdba52943267a6698d5836135c4b3393cbd"}');
INSERT INTO public.crawlery_captures VALUES (1, -1997729986759932563, 1886136348334620672, 8974121958733502282, false, 200, '8db5f247177c2e4da4f749ad0cb98ba4b9b46a70e131b006d1c7059dc38e1535', '{"id":-1997729986759932563,"key":8974121958733502282,"url":"http://www.shop.test/clock","method":"GET","fetched_at":1798759792.6399841,"depth":1,"redirects":0,"status":200,"headers":[["ETag","\"8db5f247\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","64"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"8db5f247177c2e4da4f749ad0cb98ba4b9b46a70e131b006d1c7059dc38e1535"}');
INSERT INTO public.crawlery_captures VALUES (1, 1752043137324389644, 1886136348347203584, 6388853301841457768, false, 302, 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', '{"id":1752043137324389644,"key":6388853301841457768,"url":"http://shop.test/old-mixer","method":"GET","fetched_at":1798759792.6495707,"depth":1,"redirects":0,"status":302,"headers":[["Location","http://www.shop.test/mixer"],["Content-Type","text/html"],["Content-Length","0"]],"media_type":"text/html","rendered":false,"cookies":["moved"],"digest":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}');
INSERT INTO public.crawlery_captures VALUES (1, -3272834275137170172, 1886136348358737920, -1367825887319035182, false, 200, 'cd4376e6cf44bf86ba7198e0fa985cbe6dc6c09f2efb5724aac58789de4b176b', '{"id":-3272834275137170172,"key":-1367825887319035182,"url":"http://www.shop.test/search","method":"POST","fetched_at":1798759792.6649897,"depth":1,"redirects":0,"status":200,"headers":[["Content-Type","application/json"],["Content-Length","21"]],"media_type":"application/json","rendered":false,"cookies":[],"digest":"cd4376e6cf44bf86ba7198e0fa985cbe6dc6c09f2efb5724aac58789de4b176b"}');
INSERT INTO public.crawlery_captures VALUES (1, -3381507040168467289, 1886136348378660864, -4990718730806391950, false, 404, '907ba78b4545338d3539683e63ecb51cf51c10adc9dabd86e92bd52339f298b9', '{"id":-3381507040168467289,"key":-4990718730806391950,"url":"http://shop.test/gone","method":"GET","fetched_at":1798759792.6801932,"depth":1,"redirects":0,"status":404,"headers":[["Content-Type","text/plain"],["Content-Length","9"]],"media_type":"text/plain","rendered":false,"cookies":[],"digest":"907ba78b4545338d3539683e63ecb51cf51c10adc9dabd86e92bd52339f298b9"}');
INSERT INTO public.crawlery_captures VALUES (1, -5431867303637572374, 1886136348398583808, 5660215234902823004, false, 200, '1f0ada5bd572a1cad306e5da11d8003c1adc8f175513df524a00ad9b5e3ea5e3', '{"id":-5431867303637572374,"key":5660215234902823004,"url":"http://www.shop.test/mixer","method":"GET","fetched_at":1798759792.6881459,"depth":1,"redirects":1,"status":200,"headers":[["ETag","\"1f0ada5b\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","58"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"1f0ada5bd572a1cad306e5da11d8003c1adc8f175513df524a00ad9b5e3ea5e3"}');
INSERT INTO public.crawlery_captures VALUES (1, -4649181448904208623, 1886136348410118144, -7667297402744967234, false, 200, '9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964', '{"id":-4649181448904208623,"key":-7667297402744967234,"url":"http://shop.test/toaster.png","method":"GET","fetched_at":1798759792.7114909,"depth":2,"redirects":0,"status":200,"headers":[["ETag","\"9d0c38e7\""],["Content-Type","image/png"],["Content-Length","264"]],"media_type":"image/png","rendered":false,"cookies":[],"digest":"9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964"}');
INSERT INTO public.crawlery_captures VALUES (1, -4787749744820950667, 1886136348419555328, 131747253548645405, false, 200, 'bdb26996f3613e298b7a0c2aca83456d26bd45ba91c1b2820e5e09a6becf9b6b', '{"id":-4787749744820950667,"key":131747253548645405,"url":"http://www.shop.test/lamp","method":"GET","fetched_at":1798759792.72193,"depth":1,"redirects":0,"status":200,"headers":[["ETag","\"bdb26996\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","166"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"bdb26996f3613e298b7a0c2aca83456d26bd45ba91c1b2820e5e09a6becf9b6b"}');
INSERT INTO public.crawlery_captures VALUES (1, -86760958564233997, 1886136348433186816, -1324868661374567171, false, 200, '02911db71c74356063e39b9e69c15d837e060bce39116c63545fc07947a93f04', '{"id":-86760958564233997,"key":-1324868661374567171,"url":"http://www.shop.test/bulb","method":"GET","fetched_at":1798759792.7379816,"depth":2,"redirects":0,"status":200,"headers":[["ETag","\"02911db7\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","56"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"02911db71c74356063e39b9e69c15d837e060bce39116c63545fc07947a93f04"}');
INSERT INTO public.crawlery_captures VALUES (4, -5598986486403493296, 1886136352934723584, -5381899545871934625, true, 200, 'd6cadce22a3196b2357b0d2d76fec3ca08ec948ea24a2591d6ec0f7ab8083168', '{"id":-5598986486403493296,"key":-5381899545871934625,"url":"http://shop.test/","method":"GET","fetched_at":1798759797.0036204,"depth":0,"redirects":0,"status":200,"headers":[["ETag","\"d6cadce2\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","708"]],"media_type":"text/html","rendered":false,"cookies":["session"],"digest":"d6cadce22a3196b2357b0d2d76fec3ca08ec948ea24a2591d6ec0f7ab8083168","seed":{},"sitemaps":[]}');
INSERT INTO public.crawlery_captures VALUES (4, 2861274676721113613, 1886136352934723585, 4987470191212700730, true, NULL, NULL, '{"id":2861274676721113613,"key":4987470191212700730,"url":"https://outlet.test/","method":"GET","fetched_at":1798759797.0328517,"depth":0,"redirects":0,"headers":[],"media_type":"","rendered":false,"cookies":[],"problem":["skipped","no_https",""],"seed":{"bare":true}}');
INSERT INTO public.crawlery_captures VALUES (4, -2508657613252450209, 1886136352959889408, -3045495680225450801, true, 200, '12eee200b68b4125b7254c6d1ea863cc8f437615b6e6416a6462c005353221bd', '{"id":-2508657613252450209,"key":-3045495680225450801,"url":"http://outlet.test/","method":"GET","fetched_at":1798759797.0489812,"depth":0,"redirects":0,"status":200,"headers":[["ETag","\"12eee200\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","36"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"12eee200b68b4125b7254c6d1ea863cc8f437615b6e6416a6462c005353221bd","seed":{},"sitemaps":[]}');
INSERT INTO public.crawlery_captures VALUES (4, 5583811773300588711, 1886136352965132288, -3531634728633358075, false, 200, '2b96112963207da81d2531cee437bfede3eb871a6ec39959c0f668ae2e5bcaf9', '{"id":5583811773300588711,"key":-3531634728633358075,"url":"http://shop.test/kettle","method":"GET","fetched_at":1798759797.054239,"depth":1,"redirects":0,"status":200,"headers":[["Last-Modified","Mon, 05 Jan 2026 10:00:00 GMT"],["ETag","\"2b961129\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","59"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"2b96112963207da81d2531cee437bfede3eb871a6ec39959c0f668ae2e5bcaf9"}');
INSERT INTO public.crawlery_captures VALUES (4, -5370159133163832103, 1886136352988200960, 8173772889205480509, false, 200, '02fc7c18e84e867660c23690b5ad14ad39bc84c6569ef6f219d635382c28fd77', '{"id":-5370159133163832103,"key":8173772889205480509,"url":"http://www.shop.test/radio","method":"GET","fetched_at":1798759797.0762324,"depth":1,"redirects":0,"status":200,"headers":[["ETag","\"02fc7c18\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","58"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"02fc7c18e84e867660c23690b5ad14ad39bc84c6569ef6f219d635382c28fd77"}');
INSERT INTO public.crawlery_captures VALUES (4, 5432039188572892447, 1886136352991346688, 354722946526486958, false, 500, '2ee32f5ece03681d50a2cf0ad37c6e65a08cb45ac4fe434bc072533bd91b643b', '{"id":5432039188572892447,"key":354722946526486958,"url":"http://shop.test/fan","method":"GET","fetched_at":1798759797.0799055,"depth":1,"redirects":0,"status":500,"headers":[["Content-Type","text/plain"],["Content-Length","12"]],"media_type":"text/plain","rendered":false,"cookies":[],"digest":"2ee32f5ece03681d50a2cf0ad37c6e65a08cb45ac4fe434bc072533bd91b643b"}');
INSERT INTO public.crawlery_captures VALUES (4, -1997729986759932563, 1886136353020706816, 8974121958733502282, false, 200, '8db5f247177c2e4da4f749ad0cb98ba4b9b46a70e131b006d1c7059dc38e1535', '{"id":-1997729986759932563,"key":8974121958733502282,"url":"http://www.shop.test/clock","method":"GET","fetched_at":1798759797.10866,"depth":1,"redirects":0,"status":200,"headers":[["ETag","\"8db5f247\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","64"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"8db5f247177c2e4da4f749ad0cb98ba4b9b46a70e131b006d1c7059dc38e1535"}');
INSERT INTO public.crawlery_captures VALUES (4, 5458112078613641389, 1886136353024901120, -8794404537236616330, false, NULL, NULL, '{"id":5458112078613641389,"key":-8794404537236616330,"url":"http://shop.test/private","method":"GET","fetched_at":1798759797.1197042,"depth":1,"redirects":0,"headers":[],"media_type":"","rendered":false,"cookies":[],"problem":["skipped","robots","Disallow: /private"]}');
INSERT INTO public.crawlery_captures VALUES (4, -3272834275137170172, 1886136353034338304, -1367825887319035182, false, 200, 'cd4376e6cf44bf86ba7198e0fa985cbe6dc6c09f2efb5724aac58789de4b176b', '{"id":-3272834275137170172,"key":-1367825887319035182,"url":"http://www.shop.test/search","method":"POST","fetched_at":1798759797.125039,"depth":1,"redirects":0,"status":200,"headers":[["Content-Type","application/json"],["Content-Length","21"]],"media_type":"application/json","rendered":false,"cookies":[],"digest":"cd4376e6cf44bf86ba7198e0fa985cbe6dc6c09f2efb5724aac58789de4b176b"}');
INSERT INTO public.crawlery_captures VALUES (4, -5574557107057938726, 1886136353045872640, 6921896823228047857, false, 200, '80bb030b8960df9b374adcb0c8462cdba52943267a6698d5836135c4b3393cbd', '{"id":-5574557107057938726,"key":6921896823228047857,"url":"http://shop.test/toaster","method":"GET","fetched_at":1798759797.135377,"depth":1,"redirects":0,"status":200,"headers":[["ETag","\"80bb030b\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","104"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"80bb030b8960df9b374adcb0c8462cdba52943267a6698d5836135c4b3393cbd"}');
INSERT INTO public.crawlery_captures VALUES (4, -4787749744820950667, 1886136353055309824, 131747253548645405, false, 200, '630dfa0b447c6e265184bc0e438dcf4268881d163175b74e7e10c457ccae584f', '{"id":-4787749744820950667,"key":131747253548645405,"url":"http://www.shop.test/lamp","method":"GET","fetched_at":1798759797.143753,"depth":1,"redirects":0,"status":200,"headers":[["ETag","\"630dfa0b\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","167"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"630dfa0b447c6e265184bc0e438dcf4268881d163175b74e7e10c457ccae584f"}');
INSERT INTO public.crawlery_captures VALUES (4, 1752043137324389644, 1886136353065795584, 6388853301841457768, false, 302, 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', '{"id":1752043137324389644,"key":6388853301841457768,"url":"http://shop.test/old-mixer","method":"GET","fetched_at":1798759797.154625,"depth":1,"redirects":0,"status":302,"headers":[["Location","http://www.shop.test/mixer"],["Content-Type","text/html"],["Content-Length","0"]],"media_type":"text/html","rendered":false,"cookies":["moved"],"digest":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}');
INSERT INTO public.crawlery_captures VALUES (4, -8500441176546106744, 1886136353083621376, 4690029698300946101, false, 200, '068142db7cc98aa6a3ccaddd5305736e48ec4f58c648fe9c4231143d1d23d3ec', '{"id":-8500441176546106744,"key":4690029698300946101,"url":"http://www.shop.test/shade","method":"GET","fetched_at":1798759797.1683648,"depth":2,"redirects":0,"status":200,"headers":[["ETag","\"068142db\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","57"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"068142db7cc98aa6a3ccaddd5305736e48ec4f58c648fe9c4231143d1d23d3ec"}');
INSERT INTO public.crawlery_captures VALUES (4, -3381507040168467289, 1886136353092009984, -4990718730806391950, false, 404, '907ba78b4545338d3539683e63ecb51cf51c10adc9dabd86e92bd52339f298b9', '{"id":-3381507040168467289,"key":-4990718730806391950,"url":"http://shop.test/gone","method":"GET","fetched_at":1798759797.1801186,"depth":1,"redirects":0,"status":404,"headers":[["Content-Type","text/plain"],["Content-Length","9"]],"media_type":"text/plain","rendered":false,"cookies":[],"digest":"907ba78b4545338d3539683e63ecb51cf51c10adc9dabd86e92bd52339f298b9"}');
INSERT INTO public.crawlery_captures VALUES (4, -5431867303637572374, 1886136353119272960, 5660215234902823004, false, 200, '1f0ada5bd572a1cad306e5da11d8003c1adc8f175513df524a00ad9b5e3ea5e3', '{"id":-5431867303637572374,"key":5660215234902823004,"url":"http://www.shop.test/mixer","method":"GET","fetched_at":1798759797.1965256,"depth":1,"redirects":1,"status":200,"headers":[["ETag","\"1f0ada5b\""],["Content-Type","text/html; charset=utf-8"],["Content-Length","58"]],"media_type":"text/html","rendered":false,"cookies":[],"digest":"1f0ada5bd572a1cad306e5da11d8003c1adc8f175513df524a00ad9b5e3ea5e3"}');
INSERT INTO public.crawlery_captures VALUES (4, -4649181448904208623, 1886136353126612992, -7667297402744967234, false, 200, '9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964', '{"id":-4649181448904208623,"key":-7667297402744967234,"url":"http://shop.test/toaster.png","method":"GET","fetched_at":1798759797.2117836,"depth":2,"redirects":0,"status":200,"headers":[["ETag","\"9d0c38e7\""],["Content-Type","image/png"],["Content-Length","264"]],"media_type":"image/png","rendered":false,"cookies":[],"digest":"9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964"}');
INSERT INTO public.crawlery_files VALUES ('9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964.png', '\x89504e470d0a1a0a000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff');
INSERT INTO public.crawlery_format VALUES ('2');
INSERT INTO public.crawlery_items VALUES (1, 1, -5598986486403493296, 1886136348219277312, '{"name":"Shop"}', 'parse', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (2, 1, 5583811773300588711, 1886136348243394560, '{"name":"Kettle","price":20,"shelf":"kitchen"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (3, 1, -2508657613252450209, 1886136348269608960, '{"name":"Outlet"}', 'parse', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (4, 1, -5370159133163832103, 1886136348308406272, '{"name":"Radio","price":50,"shelf":"music"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (5, 1, -5574557107057938726, 1886136348323086336, '{"name":"Toaster","price":30,"shelf":"kitchen"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (6, 1, -1997729986759932563, 1886136348334620672, '{"name":"Café clock","price":70,"shelf":"décor"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (7, 1, -3272834275137170172, 1886136348358737920, '{"name":"Search","found":["teapot"],"filters":{"colours":["red","blå"],"limit":2}}', 'parse_search', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (8, 1, -5431867303637572374, 1886136348398583808, '{"name":"Mixer","price":40,"shelf":"baking"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (9, 1, -4649181448904208623, 1886136348410118144, '{"name":"Toaster photo","file":"9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964.png"}', 'save_photo', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (10, 1, -4787749744820950667, 1886136348419555328, '{"name":"Lamp","price":60,"shelf":"lights"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (11, 1, -86760958564233997, 1886136348433186816, '{"name":"Bulb","price":2,"shelf":"related"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (12, 4, -5598986486403493296, 1886136352934723584, '{"name":"Shop"}', 'parse', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (13, 4, -2508657613252450209, 1886136352959889408, '{"name":"Outlet"}', 'parse', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (14, 4, 5583811773300588711, 1886136352965132288, '{"name":"Kettle","price":20,"shelf":"kitchen"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (15, 4, -5370159133163832103, 1886136352988200960, '{"name":"Radio","price":50,"shelf":"music"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (16, 4, -1997729986759932563, 1886136353020706816, '{"name":"Café clock","price":70,"shelf":"décor"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (17, 4, -3272834275137170172, 1886136353034338304, '{"name":"Search","found":["teapot"],"filters":{"colours":["red","blå"],"limit":2}}', 'parse_search', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (18, 4, -5574557107057938726, 1886136353045872640, '{"name":"Toaster","price":30,"shelf":"kitchen"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (19, 4, -4787749744820950667, 1886136353055309824, '{"name":"Lamp","price":55,"shelf":"lights"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (20, 4, -8500441176546106744, 1886136353083621376, '{"name":"Shade","price":9,"shelf":"related"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (21, 4, -5431867303637572374, 1886136353119272960, '{"name":"Mixer","price":40,"shelf":"baking"}', 'parse_product', NULL, NULL);
INSERT INTO public.crawlery_items VALUES (22, 4, -4649181448904208623, 1886136353126612992, '{"name":"Toaster photo","file":"9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964.png"}', 'save_photo', NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (1, 2861274676721113613, 'https://outlet.test/', 'skipped', 'no_https', 'tried over http instead', NULL, 0, NULL, NULL, 'GET', 'parse', 0, 1798759792.5014486, NULL, NULL, NULL, 'http://outlet.test/', NULL, 1886136348200402944, 2861274676721113613, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (1, -5598986486403493296, 'http://shop.test/', 'done', NULL, NULL, 200, 0, NULL, NULL, 'GET', 'parse', 1, 1798759792.5281901, 0.001, 708, 'text/html', NULL, NULL, 1886136348219277312, -5598986486403493296, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, 5583811773300588711, 'http://shop.test/kettle', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759792.554444, 0.0012, 59, 'text/html', NULL, NULL, 1886136348243394560, -5116093927999874202, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, -2508657613252450209, 'http://outlet.test/', 'done', NULL, NULL, 200, 0, NULL, NULL, 'GET', 'parse', 1, 1798759792.5713928, 0.0062, 36, 'text/html', NULL, NULL, 1886136348269608960, -2508657613252450209, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, 5432039188572892447, 'http://shop.test/fan', 'failed', 'http_500', NULL, 500, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759792.5967937, 0.0019, 12, 'text/plain', NULL, '\x6665746368203020302031205b22687474703a2f2f73686f702e746573742f66616e222c222f222c222f222c747275652c223038616431396134613735306238363231222c2270616765222c7b22706172736572223a2270617273655f70726f64756374222c22617267756d656e7473223a7b227368656c66223a22616972227d2c227072696f72697479223a387d5d', 1886136348286386176, -37837220533939793, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, 5458112078613641389, 'http://shop.test/private', 'skipped', 'robots', 'Disallow: /private', NULL, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 0, 1798759792.6138456, NULL, NULL, NULL, NULL, NULL, 1886136348300017664, 6102532310715263963, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (1, -5370159133163832103, 'http://www.shop.test/radio', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759792.6180885, 0.0018, 58, 'text/html', NULL, NULL, 1886136348308406272, -5930835617440185914, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, -5574557107057938726, 'http://shop.test/toaster', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759792.6270056, 0.0031, 104, 'text/html', NULL, NULL, 1886136348323086336, -6737757354465779420, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, -1997729986759932563, 'http://www.shop.test/clock', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759792.6399841, 0.0019, 64, 'text/html', NULL, NULL, 1886136348334620672, 4167200908213060186, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, 1752043137324389644, 'http://shop.test/old-mixer', 'done', 'redirect', NULL, 302, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759792.6495707, 0.0019, 0, 'text/html', 'http://www.shop.test/mixer', NULL, 1886136348347203584, -4255641105543496253, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, -3272834275137170172, 'http://www.shop.test/search', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'POST', 'parse_search', 1, 1798759792.6649897, 0.0015, 21, 'application/json', NULL, NULL, 1886136348358737920, 4041655318712165013, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, -3381507040168467289, 'http://shop.test/gone', 'failed', 'http_404', NULL, 404, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759792.6801932, 0.0068, 9, 'text/plain', NULL, '\x6665746368203020302031205b22687474703a2f2f73686f702e746573742f676f6e65222c222f222c222f222c747275652c223038616431396134613735306238363231222c2270616765222c7b22706172736572223a2270617273655f70726f64756374222c22617267756d656e7473223a7b227368656c66223a2273616c65227d2c227072696f72697479223a317d5d', 1886136348378660864, -1961318429504173825, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, -5431867303637572374, 'http://www.shop.test/mixer', 'done', NULL, NULL, 200, 1, 'http://shop.test/', 1752043137324389644, 'GET', 'parse_product', 1, 1798759792.6881459, 0.0025, 58, 'text/html', NULL, NULL, 1886136348398583808, 6136416248004963796, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, -4649181448904208623, 'http://shop.test/toaster.png', 'done', NULL, NULL, 200, 2, 'http://shop.test/toaster', -5574557107057938726, 'GET', 'save_photo', 1, 1798759792.7114909, 0.0023, 264, 'image/png', NULL, NULL, 1886136348410118144, 6164214113207770284, NULL, '127.0.0.1:35639', '9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964.png');
INSERT INTO public.crawlery_pages VALUES (1, -4787749744820950667, 'http://www.shop.test/lamp', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759792.72193, 0.0034, 166, 'text/html', NULL, NULL, 1886136348419555328, 5853331047538747577, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (1, -86760958564233997, 'http://www.shop.test/bulb', 'done', NULL, NULL, 200, 2, 'http://www.shop.test/lamp', -4787749744820950667, 'GET', 'parse_product', 1, 1798759792.7379816, 0.0015, 56, 'text/html', NULL, NULL, 1886136348433186816, 1812578864723602301, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (4, -5598986486403493296, 'http://shop.test/', 'done', NULL, NULL, 200, 0, NULL, NULL, 'GET', 'parse', 1, 1798759797.0036204, 0.0041, 708, 'text/html', NULL, NULL, 1886136352934723584, -5598986486403493296, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (4, 2861274676721113613, 'https://outlet.test/', 'skipped', 'no_https', 'tried over http instead', NULL, 0, NULL, NULL, 'GET', 'parse', 0, 1798759797.0328517, NULL, NULL, NULL, 'http://outlet.test/', NULL, 1886136352934723585, 2861274676721113613, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (4, -2508657613252450209, 'http://outlet.test/', 'done', NULL, NULL, 200, 0, NULL, NULL, 'GET', 'parse', 1, 1798759797.0489812, 0.0023, 36, 'text/html', NULL, NULL, 1886136352959889408, -2508657613252450209, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (4, 5583811773300588711, 'http://shop.test/kettle', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759797.054239, 0.0014, 59, 'text/html', NULL, NULL, 1886136352965132288, -5116093927999874202, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (4, -5370159133163832103, 'http://www.shop.test/radio', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759797.0762324, 0.0017, 58, 'text/html', NULL, NULL, 1886136352988200960, -5930835617440185914, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (4, 5432039188572892447, 'http://shop.test/fan', 'failed', 'http_500', NULL, 500, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759797.0799055, 0.0009, 12, 'text/plain', NULL, '\x6665746368203020302031205b22687474703a2f2f73686f702e746573742f66616e222c222f222c222f222c747275652c226235353465346465613238633031343831222c2270616765222c7b22706172736572223a2270617273655f70726f64756374222c22617267756d656e7473223a7b227368656c66223a22616972227d2c227072696f72697479223a387d5d', 1886136352991346688, -37837220533939793, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (4, -1997729986759932563, 'http://www.shop.test/clock', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759797.10866, 0.0028, 64, 'text/html', NULL, NULL, 1886136353020706816, 4167200908213060186, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (4, 5458112078613641389, 'http://shop.test/private', 'skipped', 'robots', 'Disallow: /private', NULL, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 0, 1798759797.1197042, NULL, NULL, NULL, NULL, NULL, 1886136353024901120, 6102532310715263963, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (4, -3272834275137170172, 'http://www.shop.test/search', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'POST', 'parse_search', 1, 1798759797.125039, 0.0031, 21, 'application/json', NULL, NULL, 1886136353034338304, 4041655318712165013, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (4, -5574557107057938726, 'http://shop.test/toaster', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759797.135377, 0.0011, 104, 'text/html', NULL, NULL, 1886136353045872640, -6737757354465779420, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (4, -4787749744820950667, 'http://www.shop.test/lamp', 'done', NULL, NULL, 200, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759797.143753, 0.0021, 167, 'text/html', NULL, NULL, 1886136353055309824, 5853331047538747577, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (4, 1752043137324389644, 'http://shop.test/old-mixer', 'done', 'redirect', NULL, 302, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759797.154625, 0.0022, 0, 'text/html', 'http://www.shop.test/mixer', NULL, 1886136353065795584, -4255641105543496253, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (4, -8500441176546106744, 'http://www.shop.test/shade', 'done', NULL, NULL, 200, 2, 'http://www.shop.test/lamp', -4787749744820950667, 'GET', 'parse_product', 1, 1798759797.1683648, 0.0015, 57, 'text/html', NULL, NULL, 1886136353083621376, -5647045331799370702, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (4, -3381507040168467289, 'http://shop.test/gone', 'failed', 'http_404', NULL, 404, 1, 'http://shop.test/', -5598986486403493296, 'GET', 'parse_product', 1, 1798759797.1801186, 0.0019, 9, 'text/plain', NULL, '\x6665746368203020302031205b22687474703a2f2f73686f702e746573742f676f6e65222c222f222c222f222c747275652c226235353465346465613238633031343831222c2270616765222c7b22706172736572223a2270617273655f70726f64756374222c22617267756d656e7473223a7b227368656c66223a2273616c65227d2c227072696f72697479223a317d5d', 1886136353092009984, -1961318429504173825, NULL, '127.0.0.1:35639', NULL);
INSERT INTO public.crawlery_pages VALUES (4, -5431867303637572374, 'http://www.shop.test/mixer', 'done', NULL, NULL, 200, 1, 'http://shop.test/', 1752043137324389644, 'GET', 'parse_product', 1, 1798759797.1965256, 0.0038, 58, 'text/html', NULL, NULL, 1886136353119272960, 6136416248004963796, NULL, NULL, NULL);
INSERT INTO public.crawlery_pages VALUES (4, -4649181448904208623, 'http://shop.test/toaster.png', 'done', NULL, NULL, 200, 2, 'http://shop.test/toaster', -5574557107057938726, 'GET', 'save_photo', 1, 1798759797.2117836, 0.0024, 264, 'image/png', NULL, NULL, 1886136353126612992, 6164214113207770284, NULL, NULL, '9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964.png');
INSERT INTO public.crawlery_refusals VALUES (1, 4446692817359109766, 'http://elsewhere.test/', 'out_of_scope', 'http://shop.test/');
INSERT INTO public.crawlery_refusals VALUES (4, 4446692817359109766, 'http://elsewhere.test/', 'out_of_scope', 'http://shop.test/');
INSERT INTO public.crawlery_run_bodies VALUES (1, '02911db71c74356063e39b9e69c15d837e060bce39116c63545fc07947a93f04');
INSERT INTO public.crawlery_run_bodies VALUES (1, '02fc7c18e84e867660c23690b5ad14ad39bc84c6569ef6f219d635382c28fd77');
INSERT INTO public.crawlery_run_bodies VALUES (1, '12eee200b68b4125b7254c6d1ea863cc8f437615b6e6416a6462c005353221bd');
INSERT INTO public.crawlery_run_bodies VALUES (1, '1f0ada5bd572a1cad306e5da11d8003c1adc8f175513df524a00ad9b5e3ea5e3');
INSERT INTO public.crawlery_run_bodies VALUES (1, '2b96112963207da81d2531cee437bfede3eb871a6ec39959c0f668ae2e5bcaf9');
INSERT INTO public.crawlery_run_bodies VALUES (1, '2ee32f5ece03681d50a2cf0ad37c6e65a08cb45ac4fe434bc072533bd91b643b');
INSERT INTO public.crawlery_run_bodies VALUES (1, '80bb030b8960df9b374adcb0c8462cdba52943267a6698d5836135c4b3393cbd');
INSERT INTO public.crawlery_run_bodies VALUES (1, '8db5f247177c2e4da4f749ad0cb98ba4b9b46a70e131b006d1c7059dc38e1535');
INSERT INTO public.crawlery_run_bodies VALUES (1, '907ba78b4545338d3539683e63ecb51cf51c10adc9dabd86e92bd52339f298b9');
INSERT INTO public.crawlery_run_bodies VALUES (1, '9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964');
INSERT INTO public.crawlery_run_bodies VALUES (1, 'bdb26996f3613e298b7a0c2aca83456d26bd45ba91c1b2820e5e09a6becf9b6b');
INSERT INTO public.crawlery_run_bodies VALUES (1, 'cd4376e6cf44bf86ba7198e0fa985cbe6dc6c09f2efb5724aac58789de4b176b');
INSERT INTO public.crawlery_run_bodies VALUES (1, 'd6cadce22a3196b2357b0d2d76fec3ca08ec948ea24a2591d6ec0f7ab8083168');
INSERT INTO public.crawlery_run_bodies VALUES (1, 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855');
INSERT INTO public.crawlery_run_bodies VALUES (4, '02fc7c18e84e867660c23690b5ad14ad39bc84c6569ef6f219d635382c28fd77');
INSERT INTO public.crawlery_run_bodies VALUES (4, '12eee200b68b4125b7254c6d1ea863cc8f437615b6e6416a6462c005353221bd');
INSERT INTO public.crawlery_run_bodies VALUES (4, '2b96112963207da81d2531cee437bfede3eb871a6ec39959c0f668ae2e5bcaf9');
INSERT INTO public.crawlery_run_bodies VALUES (4, '2ee32f5ece03681d50a2cf0ad37c6e65a08cb45ac4fe434bc072533bd91b643b');
INSERT INTO public.crawlery_run_bodies VALUES (4, '630dfa0b447c6e265184bc0e438dcf4268881d163175b74e7e10c457ccae584f');
INSERT INTO public.crawlery_run_bodies VALUES (4, '80bb030b8960df9b374adcb0c8462cdba52943267a6698d5836135c4b3393cbd');
INSERT INTO public.crawlery_run_bodies VALUES (4, '8db5f247177c2e4da4f749ad0cb98ba4b9b46a70e131b006d1c7059dc38e1535');
INSERT INTO public.crawlery_run_bodies VALUES (4, 'cd4376e6cf44bf86ba7198e0fa985cbe6dc6c09f2efb5724aac58789de4b176b');
INSERT INTO public.crawlery_run_bodies VALUES (4, 'd6cadce22a3196b2357b0d2d76fec3ca08ec948ea24a2591d6ec0f7ab8083168');
INSERT INTO public.crawlery_run_bodies VALUES (4, 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855');
INSERT INTO public.crawlery_run_bodies VALUES (4, '068142db7cc98aa6a3ccaddd5305736e48ec4f58c648fe9c4231143d1d23d3ec');
INSERT INTO public.crawlery_run_bodies VALUES (4, '907ba78b4545338d3539683e63ecb51cf51c10adc9dabd86e92bd52339f298b9');
INSERT INTO public.crawlery_run_bodies VALUES (4, '1f0ada5bd572a1cad306e5da11d8003c1adc8f175513df524a00ad9b5e3ea5e3');
INSERT INTO public.crawlery_run_bodies VALUES (4, '9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964');
INSERT INTO public.crawlery_run_files VALUES (1, '9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964.png');
INSERT INTO public.crawlery_run_files VALUES (4, '9d0c38e7aafe062c3a6dfc561e42771ec997d9359bb3d417ac4775a303292964.png');
INSERT INTO public.crawlery_runs VALUES (1, 'a8ffbcf6d5', 'shop', 1, 1798759791.4105072, 'complete', '{"flags": {"archive": true}, "spider": "shop.py", "spider_path": "/srv/crawls/shop.py", "own_start": false, "identity": 2}', NULL, 0, '{"run": 1, "figures": {"requests_by_parser": {"parse": 3, "parse_product": 10, "parse_search": 1, "save_photo": 1}, "items_by_type": {"parse_product": {"count": 7, "filled": {"name": 7, "price": 7, "shelf": 7}}, "parse": {"count": 2, "filled": {"name": 2}}, "parse_search": {"count": 1, "filled": {"name": 1, "found": 1, "filters": 1}}, "save_photo": {"count": 1, "filled": {"name": 1, "file": 1}}}, "failures_by_reason": {"http_500": {"count": 1, "example": "http://shop.test/fan"}, "http_404": {"count": 1, "example": "http://shop.test/gone"}}, "redirect_end": "http://www.shop.test/mixer", "redirect_end_count": 1, "last_request": "GET http://www.shop.test/bulb"}, "warnings": [], "baseline": null, "records_checksum": 2983977847, "commits": 16, "differing_duplicates": 2, "is_accepted": false}', NULL);
INSERT INTO public.crawlery_runs VALUES (4, '301b861c27', 'shop', 2, 1798759795.6894503, 'complete', '{"flags": {"archive": true}, "spider": "shop.py", "spider_path": "/srv/crawls/shop.py", "own_start": false, "identity": 2}', NULL, 0, '{"run": 2, "figures": {"requests_by_parser": {"parse": 3, "parse_product": 10, "parse_search": 1, "save_photo": 1}, "items_by_type": {"parse_product": {"count": 7, "filled": {"name": 7, "price": 7, "shelf": 7}}, "parse": {"count": 2, "filled": {"name": 2}}, "parse_search": {"count": 1, "filled": {"name": 1, "found": 1, "filters": 1}}, "save_photo": {"count": 1, "filled": {"name": 1, "file": 1}}}, "failures_by_reason": {"http_500": {"count": 1, "example": "http://shop.test/fan"}, "http_404": {"count": 1, "example": "http://shop.test/gone"}}, "redirect_end": "http://www.shop.test/mixer", "redirect_end_count": 1, "last_request": "GET http://shop.test/toaster.png"}, "warnings": [], "baseline": {"run": 1, "figures": {"requests_by_parser": {"parse": 3, "parse_product": 10, "parse_search": 1, "save_photo": 1}, "items_by_type": {"parse_product": {"count": 7, "filled": {"name": 7, "price": 7, "shelf": 7}}, "parse": {"count": 2, "filled": {"name": 2}}, "parse_search": {"count": 1, "filled": {"name": 1, "found": 1, "filters": 1}}, "save_photo": {"count": 1, "filled": {"name": 1, "file": 1}}}, "failures_by_reason": {"http_500": {"count": 1, "example": "http://shop.test/fan"}, "http_404": {"count": 1, "example": "http://shop.test/gone"}}, "redirect_end": "http://www.shop.test/mixer", "redirect_end_count": 1, "last_request": "GET http://www.shop.test/bulb"}}, "records_checksum": 13195188145, "commits": 16, "differing_duplicates": 2, "is_accepted": false}', NULL);
INSERT INTO public.crawlery_store VALUES ('907756fd75287010df0918f5effa0c05', '');
SELECT pg_catalog.setval('public.crawlery_duplicate_items_id_seq', 1, false);
SELECT pg_catalog.setval('public.crawlery_items_id_seq', 22, true);
SELECT pg_catalog.setval('public.crawlery_runs_run_seq', 5, true);
ALTER TABLE ONLY public.crawlery_attachments
    ADD CONSTRAINT crawlery_attachments_pkey PRIMARY KEY (run, page, kind);
ALTER TABLE ONLY public.crawlery_bodies
    ADD CONSTRAINT crawlery_bodies_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.crawlery_captures
    ADD CONSTRAINT crawlery_captures_pkey PRIMARY KEY (run, page);
ALTER TABLE ONLY public.crawlery_duplicate_items
    ADD CONSTRAINT crawlery_duplicate_items_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.crawlery_files
    ADD CONSTRAINT crawlery_files_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.crawlery_format
    ADD CONSTRAINT crawlery_format_pkey PRIMARY KEY (version_num);
ALTER TABLE ONLY public.crawlery_item_keys
    ADD CONSTRAINT crawlery_item_keys_pkey PRIMARY KEY (run, key);
ALTER TABLE ONLY public.crawlery_items
    ADD CONSTRAINT crawlery_items_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.crawlery_pages
    ADD CONSTRAINT crawlery_pages_pkey PRIMARY KEY (run, id);
ALTER TABLE ONLY public.crawlery_queue_blocks
    ADD CONSTRAINT crawlery_queue_blocks_pkey PRIMARY KEY (run, id);
ALTER TABLE ONLY public.crawlery_refusals
    ADD CONSTRAINT crawlery_refusals_pkey PRIMARY KEY (run, url_hash);
ALTER TABLE ONLY public.crawlery_run_bodies
    ADD CONSTRAINT crawlery_run_bodies_pkey PRIMARY KEY (run, name);
ALTER TABLE ONLY public.crawlery_run_files
    ADD CONSTRAINT crawlery_run_files_pkey PRIMARY KEY (run, name);
ALTER TABLE ONLY public.crawlery_runs
    ADD CONSTRAINT crawlery_runs_pkey PRIMARY KEY (run);
ALTER TABLE ONLY public.crawlery_store
    ADD CONSTRAINT crawlery_store_pkey PRIMARY KEY (id);
CREATE INDEX crawlery_captures_by_key ON public.crawlery_captures USING btree (key);
CREATE INDEX crawlery_duplicate_items_by_key ON public.crawlery_duplicate_items USING btree (key);
CREATE INDEX crawlery_duplicate_items_by_sequence ON public.crawlery_duplicate_items USING btree (sequence, page);
CREATE INDEX crawlery_duplicate_items_in_order ON public.crawlery_duplicate_items USING btree (run, id);
CREATE INDEX crawlery_items_by_sequence ON public.crawlery_items USING btree (sequence, page);
CREATE INDEX crawlery_items_in_order ON public.crawlery_items USING btree (run, id);
CREATE INDEX crawlery_pages_by_url ON public.crawlery_pages USING btree (url_hash, run);
CREATE INDEX crawlery_pages_failed ON public.crawlery_pages USING btree (run, sequence) WHERE (outcome = 'failed'::text);
CREATE INDEX crawlery_run_bodies_by_name ON public.crawlery_run_bodies USING btree (name);
CREATE INDEX crawlery_run_files_by_name ON public.crawlery_run_files USING btree (name);
CREATE UNIQUE INDEX crawlery_runs_by_id ON public.crawlery_runs USING btree (id);
