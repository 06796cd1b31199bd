"""Writes recorded.json: what Salt's outputters make of cases.yaml. Run it with Salt's Python."""

import copy
import json
import tempfile
from pathlib import Path

import salt.config
import salt.loader
import salt.output
import salt.utils.yaml

HERE = Path(__file__).parent


def record(defaults: dict, data: object, options: dict, colour: bool) -> str:
    opts = {**defaults, **options, "color": colour}
    text = salt.output.out_format(copy.deepcopy(data), opts["out"], opts, _retcode=opts.get("retcode", 0))
    return text + "\n" if text else ""


def main() -> None:
    cases = salt.utils.yaml.safe_load((HERE / "cases.yaml").read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as root:
        defaults = {
            **salt.config.DEFAULT_MINION_OPTS,
            "root_dir": root,
            "cachedir": root,
            "extension_modules": root,
        }
        texts = [
            record(defaults, case["data"], options, colour)
            for case in cases.values()
            for options in case["options"]
            for colour in (False, True)
        ]
    (HERE / "recorded.json").write_text(json.dumps(texts, indent=0) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
