from html.parser import HTMLParser

from glassrl.benchmarks import read_results, report
from glassrl.benchmarks.config.runs import Outcome
from glassrl.benchmarks.reporting import plots, tables
from glassrl.benchmarks.reporting.result_set import ResultSet
from glassrl.benchmarks.store.directory import ResultStore


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_is_self_contained_and_users_text_stays_text(directory):
    page, results = ParsedPage(report(directory)), read_results(directory)
    assert not page.tags & {"script", "b", "i"}
    assert {*results.algo, *results.program, *results.error} - {""} <= set(page.texts)
    assert [link.split(";")[0] for link in page.links] == [
        *["data:image/png"] * 4,
        "data:image/gif",
    ]
    assert len(list((directory / "images").iterdir())) == 5
    markdown = (directory / "report.md").read_text(encoding="utf-8")
    assert r"| Walk | \<script>alert(1)\</script> \| \$x\_\$ | 3 |" in markdown
    assert "````text\n-[</pre><b>!```&lt;1\n````" in markdown


def test_the_summary_shows_medians_the_worst_seed_and_unsolved_tasks(directory):
    summary = tables.create_summary_table(ResultSet.load([directory]))
    columns = ["Median", "Worst", "Solved", "CPU s to solve", "Slowest seed", "vs PPO"]
    assert summary[columns].to_numpy().tolist() == [
        ["90.0", "80.0", "2/3", "2", "> 40", "10x"],
        ["50.0", "40.0", "3/3", "20", "30", ""],
        ["20.0", "10.00", "1/3", "> 40", "> 40", "< 0.5x (excluded)"],
    ]


def add_run(directory, algo, task, seconds, **columns):
    row = {"algo": algo, "task": task, "env_id": task, "train_env_id": task, "status": "ok"}
    row |= {"seed": 0, "mean_reward": 1, "n_timesteps": 9, "train_seconds": 100}
    row |= {"solved_seconds": seconds, "solved_timesteps": seconds, "run_key": f"{algo}{task}"}
    ResultStore(directory).write_metadata({"name": "ratios", "reference": "PPO"})
    ResultStore(directory).add_outcome(Outcome([row | columns]))


def test_the_geometric_mean_counts_tuned_and_solved_tasks_only(tmp_path):
    zoo, paper = "rl-baselines3-zoo", "GALOIS paper"
    cases = {"a": (2, zoo), "b": (8, zoo), "c": (50, paper), "d": (None, zoo)}
    for task, (seconds, source) in cases.items():
        add_run(tmp_path, "Mine", task, 1)
        add_run(tmp_path, "PPO", task, seconds, hyperparameters=source)
    assert tables.create_summary_table(ResultSet.load([tmp_path]))["vs PPO"].tolist() == [
        *("2x", "", "8x", ""),
        *("50x (excluded)", "not rl-zoo's settings", "> 100x (excluded)", ""),
        "4x (2 of 4 tasks)",
    ]


def test_runs_with_different_settings_are_never_pooled(tmp_path):
    directories = [tmp_path / name for name in "abc"]
    for directory in directories:
        add_run(directory, "Mine", "task", 1, settings_key="k1")
    add_run(directories[0], "Mine", "task", 1, settings_key="k2", seed=1, run_key="other")
    assert tables.create_summary_table(ResultSet.load(directories)).Seeds.tolist() == ["1"] * 4


def test_the_matrix_shows_published_returns_and_failures(directory):
    small, large = (
        tables.create_matrix_table(ResultSet.load([directory]))
        .rename(columns=str.strip)
        .itertuples()
    )
    assert (small.PPO, large.PPO) == ("50.0 ± 8.16", "5.00 ± 0.816 (7.00)")
    assert small.DQN == "20.0 ± 8.16 1 failed"


def test_the_size_plot_has_a_line_at_each_comparators_median(directory, monkeypatch):
    monkeypatch.setattr(plots, "encode_png", lambda figure: figure)
    figure = plots.plot_program_sizes(ResultSet.load([directory]))
    lines = [line for line in figure.axes[0].lines if line.get_linestyle() != "None"]
    assert [list(line.get_ydata()) for line in lines] == [[50, 50], [20, 20]]
    assert "PPO" in [text.get_text() for text in figure.legends[0].texts]


def test_developers_have_readable_names():
    assert list(map(tables.format_author, ["gen(0.2,1)", "lstm(50,50)", "MyDeveloper"])) == [
        "Genetic programming (mutation rate 0.2, exploration 1)",
        "LSTM (50 and 50 units)",
        "MyDeveloper",
    ]
