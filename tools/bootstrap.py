"""Install covcascade into .venv beside this folder, then run the demo, the tests or the linters."""

import argparse
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
JOBS = {
    "demo": ("", [["covcascade", "demo"]]),
    "test": ("[test]", [["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]]),
    "lint": ("[test,lint]", [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"]]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    job = parser.parse_args().job
    extras, commands = JOBS[job]
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": str(ENVIRONMENT)}))
    print(f"Installing into {ENVIRONMENT}", file=sys.stderr)
    if not any(scripts.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    for command in (["pip", "install", "--quiet", "--editable", f"{ROOT}{extras}"], *commands):
        folder = None if job == "demo" else ROOT
        if status := subprocess.call([scripts / "python", "-m", *command], cwd=folder):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
