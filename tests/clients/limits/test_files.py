"""The limits of the files and flags that the command reads."""

import subprocess

from brokers import binary
from limits_rig import DEADLINE_S, MIB


def refusal(*arguments):
    command = ["prlimit", f"--data={3072 * MIB}", binary("debug"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_S)
    assert done.returncode in (1, 2), done.stderr
    return done.stderr


def test_configuration(tmp_path):
    serve, large = ["serve", "--data", tmp_path / "data", "--free-ports"], tmp_path / "large"
    large.write_text("#" * (16 * MIB + 1))
    nodes = ",".join(f"{number}=127.0.0.1:{number}" for number in range(1, 11))
    for flags, told in [
        (["--config", large], "16 MiB"),
        (["--tls-certificate", large, "--tls-key", large], "16 MiB"),
        (["--vhosts", "v" * 256], "255"),
        (["--consumer-timeout", "366d"], "365"),
        (["--node", "1", "--cluster", nodes], "9 nodes at most"),
    ]:
        assert told in refusal(*serve, *flags)


def test_imports(rig, tmp_path):
    def attempt(name, text):
        (tmp_path / name).write_text(text)
        return refusal("import", tmp_path / name, "--url", rig.addresses()["MANAGEMENT_URL"])

    assert "larger than 64 MiB" in attempt("definitions.json", "{}".ljust(64 * MIB + 1))
    assert "more than 64 deep" in attempt("activemq.xml", "<beans>" * 65 + "</beans>" * 65)
    for number in range(65):
        (tmp_path / f"{number}.xml").write_text("<beans/>")
    imports = "".join(f'<import resource="{number}.xml"/>' for number in range(65))
    assert "more than 64 files" in attempt("activemq.xml", f"<beans><broker/>{imports}</beans>")
