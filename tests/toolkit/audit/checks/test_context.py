"""Which uses are compared with a baseline."""

OLD = "class Runner:\n    def step(self, x): ...\n    def run(self):\n        self.step(1)\n"
NEW = OLD.replace("self, x", "self, x, scale").replace("(1)", "(1, 2)")


def test_a_base_in_another_package_may_inherit_from_the_library(findings, toy):
    toy.write("plugin", "from lib.core import Runner\nclass Special(Runner): ...\n")
    project = "import plugin\nclass Mine(plugin.Special):\n    def step(self, x): ..."
    assert [(said.line, said.verdict) for said in findings(project, OLD, NEW)] == [(3, "signature")]
