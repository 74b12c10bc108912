from tests.support.waiting import free_port


def lines_of(done):
    return [(line[:9].strip(), line[9:21].strip()) for line in done.stdout.splitlines()]


def test_a_sound_machine_gets_a_line_for_each_part_and_nothing_is_stored(shell):
    subjects = ("Redis", "broker", "store", "browser", "open files", "disk", "disk")
    assert lines_of(shell.run("doctor")) == [("ok", subject) for subject in subjects]
    assert list(shell.folder.iterdir()) == []


def test_each_broken_part_is_reported_without_its_password(shell):
    nowhere = f"me:hunter2@127.0.0.1:{free_port()}"
    shell.environment["CRAWLERY_CHROMIUM"] = "/bin/false"
    servers = ("--redis", f"redis://{nowhere}", "--broker", f"amqp://{nowhere}")
    done = shell.run("doctor", *servers, "--store", f"postgresql://{nowhere}/db", code=1)
    errors = [("error", "Redis"), ("error", "broker"), ("error", "store")]
    assert lines_of(done)[:4] == [*errors, ("warning", "browser")]
    assert "hunter2" not in done.stdout
    assert done.stderr == ""


def test_a_state_folder_that_cannot_be_created_is_an_error(shell):
    (shell.folder / "file").touch()
    shell.environment["CRAWLERY_CHROMIUM"] = "/bin/false"
    done = shell.run("doctor", "--state", "file/state", "--store", "results.sqlite", code=1)
    assert lines_of(done)[0] == ("error", "Redis")
    assert "name another --state" in done.stdout
