"""Time every feature beside its fastest peer, and print Markdown tables.

python -m benchmarks.speed [GROUP ...]
"""

import argparse
import warnings

from benchmarks import speed_closed_form, speed_lkj, speed_slow_paths, speed_study_tables, speed_workflow
from benchmarks.timing import HEADER

GROUPS = {
    "plugin": speed_closed_form.plugin,
    "conjugate": speed_closed_form.conjugate,
    "forest": speed_study_tables.beside_a_forest,
    "features": speed_study_tables.every_feature,
    "holes": speed_slow_paths.holes,
    "error-rates": speed_slow_paths.error_rates,
    "fit-command": speed_slow_paths.fit_command,
    "limits": speed_slow_paths.limits,
    "lkj-use": speed_lkj.use,
    "lkj-start": speed_lkj.start_up,
    "lkj-fit": speed_lkj.repeat_fits,
    "workflow": speed_workflow.in_python,
    "commands": speed_workflow.commands,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; default: all")
    warnings.simplefilter("ignore")
    for group in parser.parse_args().groups or GROUPS:
        print(f"\n### {group}\n\n{HEADER}")
        for result in GROUPS[group]():
            print(result, flush=True)
