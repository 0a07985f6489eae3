"""Running a whole notebook in a new kernel, with the cache or without."""

# Makes a cell worth caching, and binds no name.
SLOW = "__import__('time').sleep(0.12)\n"
SLOW_R = "Sys.sleep(0.12)\n"
OUTPUTS = ("display_data", "update_display_data", "execute_result", "clear_output")


def run_all(workspace, cells, cache=True, **options):
    kernel = workspace.start(cache=cache, **options)
    results = [kernel.run(code, allow_stdin=False) for code in cells]
    # This waits for the saves, which the next kernel does only as long as a cell took.
    kernel.run("%cellgate variables")
    kernel.shutdown()
    return results


def hits(results):
    return [at for at, result in enumerate(results) if result.record["cached_from"]]


def shown(results):
    """All that a notebook would hold."""
    return [
        (result.state, result.stdout, result.stderr, [result.contents(kind) for kind in OUTPUTS])
        for result in results
    ]


def reason(workspace, result):
    return workspace.json("show", result.record["cell_id"])[0]["cache_miss"]
