"""Time every feature beside its fastest peer, and print Markdown tables.

python -m benchmarks.speed [GROUP ...]
"""

import argparse
import warnings

from benchmarks import speed_closed_form, speed_lkj, speed_study_tables, speed_workflow
from benchmarks.timing import HEADER

GROUPS = {
    "plugin": speed_closed_form.plugin,
    "conjugate": speed_closed_form.conjugate,
    "study-tables": speed_study_tables.study_tables,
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
