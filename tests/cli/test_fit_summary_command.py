import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from summary_statistics import blocks, cross_products, z_scores

import bayesift as bs

DATA = blocks(0, 300, 8, ()).eval("y = y + 0.4 * x2").rename(columns=lambda n: n.replace("x", "rs"))
_, Z, R = z_scores(DATA).values()
NAMES, SHUFFLED = list(Z.index), Z.iloc[[3, 0, 7, 5, 1, 2, 6, 4]]
BIM = "".join(f"1\t{name}\t0\t{j}\tA\tG\n" for j, name in enumerate(NAMES))


def lines(rows, separator="\t", end="\n"):
    return "".join(separator.join(f"{x:.6g}" for x in row) + end for row in rows)


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SHUFFLED.rename_axis("SNP").rename("Z").to_csv("z.csv")
    R.to_csv("ld.csv")
    (tmp_path / "region.bim").write_text(BIM)


@pytest.fixture
def agrees(run):
    def agrees(*arguments):
        done = run("fit-summary", *arguments, "--json")
        assert (done.status, done.err) == (0, "")
        record, rows = json.loads(done.out), bs.fit("y ~ .", DATA, errors="classical")
        assert record["inclusion"] == pytest.approx(rows.inclusion.to_dict(), abs=2e-3)
        assert [tuple(each["terms"]) for each in record["credible_sets"]] == [
            *rows.credible_sets()["terms"]
        ]

    return agrees


UNLABELLED = {
    "square.ld": lines(R.to_numpy()),
    "spaces.ld": lines(R.to_numpy(), " ", " \r\n"),
    "triangle.ld": lines(row[: i + 1] for i, row in enumerate(R.to_numpy())),
    "square0.ld": lines(np.tril(R)),
    "square.ld.gz": gzip.compress(lines(R.to_numpy()).encode()),
    "double.ld.bin": R.to_numpy().tobytes(),
    "single.ld.bin": R.to_numpy("float32").tobytes(),
    "pandas.csv": pd.DataFrame(R.to_numpy()).to_csv(),
    "header.csv": pd.DataFrame(R.to_numpy()).to_csv(index=False),
    "r.csv": pd.DataFrame(R.to_numpy(), range(1, 9), [f"V{j}" for j in range(1, 9)]).to_csv(),
}
LABELLED = {
    "columns": R.to_csv(index=False),
    "rows": R.to_csv(header=False, sep="\t"),
    "write.table": R.to_csv(sep=" ", index_label=False, quoting=2),
    "german": "LD of the region\n\n" + R.to_csv(sep=";", decimal=",", index_label="SNP"),
    "rows in another order": R[::-1].to_csv(),
}


@pytest.mark.parametrize("name", UNLABELLED)
def test_a_matrix_without_labels(agrees, tmp_path, name):
    content = UNLABELLED[name]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    agrees("z.csv", name, "--n", 300, "--names", "region.bim")
    Z.rename("z").to_csv("ordered.csv")
    agrees("ordered.csv", name, "--n", 300)


@pytest.mark.parametrize("name", LABELLED)
def test_a_matrix_with_labels(agrees, tmp_path, name):
    (tmp_path / "ld.txt").write_text(LABELLED[name])
    agrees("z.csv", "ld.txt", "--n", 300)


def test_the_names_beside_a_matrix_are_found(agrees, tmp_path):
    np.save("ld.npy", R)
    (tmp_path / "ld.npy.vars").write_text("\n".join(NAMES))
    agrees("z.csv", "ld.npy", "--n", 300)


def test_tables_of_association(agrees, tmp_path):
    plink = [" CHR   SNP   BP  A1  TEST  NMISS   BETA   STAT"]
    for name, z in SHUFFLED.items():
        plink += [f"   1  {name}  100   A   {t}    300   0.1  {z:.4g}" for t in ("ADD", "AGE")]
    (tmp_path / "a.assoc.linear").write_text("\n".join(plink))
    agrees("a.assoc.linear", "ld.csv")
    table = pd.DataFrame({"#CHROM": 1, "ID": SHUFFLED.index, "OBS_CT": 300, "SE": 0.05})
    table.assign(BETA=0.05 * SHUFFLED.to_numpy()).to_csv("b.tsv.gz", sep="\t", index=False)
    agrees("b.tsv.gz", "ld.csv")
    table.assign(OR=np.exp(0.05 * SHUFFLED.to_numpy())).to_excel("c.xlsx", index=False)
    agrees("c.xlsx", "ld.csv")
    SHUFFLED.to_frame("z").to_csv("r.txt", sep=" ", index_label=False, quoting=2)
    agrees("r.txt", "ld.csv", "--n", 300)
    SHUFFLED.rename("height").to_csv("d.csv")
    agrees("d.csv", "ld.csv", "--column", "height", "--n", 300)


def test_a_variant_that_does_not_vary_is_left_out(agrees, tmp_path):
    pd.concat([pd.Series({"flat": np.nan}), Z]).rename("Z").to_csv("z.csv", na_rep="NA")
    (tmp_path / "ld").write_text(lines(np.pad(R, (1, 0), constant_values=np.nan)))
    agrees("z.csv", "ld", "--n", 300)


def test_cross_products_are_saved_and_predict(run, agrees):
    _, xtx, xty, yty = cross_products(DATA).values()
    xtx.to_csv("xtx.csv")
    pd.DataFrame({"xty": xty, "mean": DATA.mean().drop("y")})[::-1].to_csv("xty.csv")
    means = ["--x-means", "mean", "--y-mean", DATA.y.mean()]
    agrees("xty.csv", "xtx.csv", "--n", 300, "--yty", yty, *means, "--save", "fit")
    DATA.to_csv("new.csv", index=False)
    predicted = pd.read_csv(io.StringIO(run("predict", "fit", "new.csv").out))["mean"].to_numpy()
    assert predicted == pytest.approx(bs.fit("y ~ .", DATA, errors="classical").predict())


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        (lines(R.to_numpy()[:5]), [], "no square matrix"),
        (lines(R.to_numpy()[:, :7]), [], "no square matrix"),
        (lines(R.to_numpy()).replace("\t1\t", "\tone\t", 1), [], "Line 2 holds 'one'"),
        ("CHR_A BP_A SNP_A CHR_B BP_B SNP_B R\n1 1 rs0 1 2 rs1 0.9\n", [], "--r square"),
        (lines(np.eye(3)), ["--names", "region.bim"], "8 names for 3"),
        (R.iloc[:7, :7].to_csv(), [], "lack 'rs7'"),
        (R.to_csv(), ["--save", "ld.txt"], "would overwrite the data"),
        (R.to_csv(), ["--column", "t"], "no column 't'"),
        ("none\n", [], "square matrix"),
    ],
    ids=range(9),
)
def test_refusals(run, tmp_path, content, more, message):
    (tmp_path / "ld.txt").write_text(content)
    done = run("fit-summary", "z.csv", "ld.txt", "--n", 300, *more)
    assert done.status == 2
    assert message in done.err
