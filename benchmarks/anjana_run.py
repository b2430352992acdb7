"""One file-to-file run of anjana, in a Python that has it: FILE SEPARATOR HIERARCHIES QUASI K OUT"""

import json
import sys
import time

import pandas as pd
from anjana.anonymity import k_anonymity

file, separator, pattern, quasi, k, out = sys.argv[1:]
names = quasi.split(",")
table = pd.read_csv(file, sep=separator, dtype=str, usecols=names)
hierarchies = {name: dict(pd.read_csv(pattern.format(name), sep=";", header=None, dtype=str)) for name in names}
started = time.perf_counter()
release = k_anonymity(table, [], names, int(k), 5, hierarchies)
seconds = time.perf_counter() - started
release[names].to_csv(out, sep=separator, index=False)
print(json.dumps({"search_seconds": seconds}))
