"""Debian's DokuWiki and Django, each with a site of its own in a test's folder."""

import hashlib
import os
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from textwrap import dedent

import requests

from tests.support.programs import need
from tests.support.waiting import eventually, free_port

PASSWORD = "open-sesame"
_DOKUWIKI = Path("/usr/share/dokuwiki")
_DOKUWIKI_FOLDERS = "pages attic meta media media_attic media_meta cache index locks tmp log"


@contextmanager
def _serving(command, port, folder):
    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        eventually(is_listening, f"{command[0]} to listen")
        with requests.Session() as session:
            session.trust_env = False
            yield session
    finally:
        process.kill()
        process.wait()


def cookie_header(session):
    return "Cookie: " + "; ".join(f"{cookie.name}={cookie.value}" for cookie in session.cookies)


class DokuWiki:
    """A wiki that only its administrator can read. Each article has two revisions. `fresh` is new."""

    def __init__(self, folder, articles, fresh):
        need("dokuwiki-addsite")
        self._php, self._folder, self.data = need("php"), folder, folder / "data"
        self.origin = f"http://127.0.0.1:{(port := free_port())}"
        self._command = [
            self._php,
            "-d",
            f"auto_prepend_file={folder}/prepend.php",
            "-S",
            f"127.0.0.1:{port}",
        ]
        self._port = port
        for name in _DOKUWIKI_FOLDERS.split():
            (self.data / name).mkdir(parents=True)
        settings = {"savedir": f"'{self.data}'", "useacl": 1, "superuser": "'@admin'", "updatecheck": 0}
        password_hash = hashlib.md5(PASSWORD.encode()).hexdigest()
        files = {
            "prepend.php": f"<?php define('DOKU_CONF', '{folder}/');",
            "local.php": "<?php "
            + "".join(f"$conf['{name}'] = {value};" for name, value in settings.items()),
            "acl.auth.php": "*\t@ALL\t0\n",
            "users.auth.php": f"ann:{password_hash}:Ann:ann@wiki.test:admin,user\n",
        }
        for name, text in files.items():
            (folder / name).write_text(text)
        for name, text in articles.items():
            self._save(name, f"{text} A draft.", days_ago=30)
            self._save(name, text, days_ago=0 if name == fresh else 20)

    def _save(self, name, text, days_ago):
        """DokuWiki's own function keeps the revisions and the log of changes."""
        saved_at = int(time.time()) - days_ago * 86_400
        file = self.data / "pages" / f"{name.replace(':', '/')}.txt"
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        os.utime(file, (saved_at, saved_at))
        code = (
            f"require '{self._folder}/prepend.php'; define('NOSESSION', 1);"
            f"$_SERVER['HTTP_HOST'] = 'wiki.test'; require '{_DOKUWIKI}/inc/init.php';"
            f"saveOldRevision('{name}'); addLogEntry({saved_at}, '{name}');"
        )
        subprocess.run([self._php, "-r", code], check=True, capture_output=True)

    @contextmanager
    def logged_in(self):
        """Gives the header with the cookies of the login."""
        with _serving([*self._command, "-t", _DOKUWIKI], self._port, self._folder) as session:
            session.post(f"{self.origin}/doku.php", {"do": "login", "u": "ann", "p": PASSWORD})
            yield cookie_header(session)

    def contents(self):
        """All but the caches and the index, which any reader changes."""
        files = [*self.data.glob("meta/**/*.changes"), *self._folder.glob("*.php")]
        files += [
            file for name in ("pages", "attic", "media", "locks") for file in (self.data / name).rglob("*")
        ]
        return {file: file.read_bytes() for file in files if file.is_file()}


class DjangoAdmin:
    """The admin of a new project, with `users` users besides its administrator."""

    def __init__(self, folder, users):
        admin = need("django-admin")
        subprocess.run([admin, "startproject", "shop", folder], check=True)
        self._folder, self._port = folder, free_port()
        self._manage = [shutil.which("python3", path=Path(admin).parent), "manage.py"]
        self.origin = f"http://127.0.0.1:{self._port}"
        script = f"""
            from django.contrib.auth.models import Group, User
            User.objects.create_superuser("ann", password="{PASSWORD}")
            Group.objects.create(name="staff")
            User.objects.bulk_create(User(username=f"user{{number}}") for number in range({users}))
        """
        for words in (["migrate"], ["shell", "-c", f"exec({dedent(script)!r}, {{}})"]):
            subprocess.run([*self._manage, *words], cwd=folder, check=True, capture_output=True)

    @contextmanager
    def logged_in(self):
        """Gives the header with the cookies of the login."""
        command = [*self._manage, "runserver", "--noreload", f"127.0.0.1:{self._port}"]
        with _serving(command, self._port, self._folder) as session:
            session.get(url := f"{self.origin}/admin/login/?next=/admin/")
            token = session.cookies["csrftoken"]
            session.post(url, {"username": "ann", "password": PASSWORD, "csrfmiddlewaretoken": token})
            yield cookie_header(session)

    def contents(self):
        with closing(sqlite3.connect(self._folder / "db.sqlite3")) as database:
            return list(database.iterdump())
