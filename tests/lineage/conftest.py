import pytest


@pytest.fixture
def pipeline(workspace, kernel):
    """raw.txt leads to clean.txt and on to total.txt; other.txt leads to aside.txt."""
    workspace.write("raw.txt", "3 1 2")
    workspace.write("other.txt", "unrelated")
    cells = {
        "imports": "from pathlib import Path",
        "load": "numbers = Path('raw.txt').read_text().split()",
        "aside": "Path('aside.txt').write_text(Path('other.txt').read_text().upper())",
        "sort": "numbers.sort()",
        "save": "Path('clean.txt').write_text(' '.join(numbers))",
        "sum": "total = sum(map(int, Path('clean.txt').read_text().split()))",
        "report": "Path('total.txt').write_text(str(total))",
    }
    return {name: kernel.run(code).ok().record | {"code": code} for name, code in cells.items()}
