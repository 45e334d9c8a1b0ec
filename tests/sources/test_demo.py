import numpy as np
import pandas as pd
import pytest

from recbole_poi import convert, import_checkins, run
from recbole_poi.cli import main
from recbole_poi.core.errors import UserError
from recbole_poi.sources.manifest import read_manifest
from recbole_poi.sources.public.demo import simulate_city


def test_the_seed_decides_the_city():
    assert simulate_city(20).checkins.equals(simulate_city(20).checkins)
    assert not simulate_city(20).checkins.equals(simulate_city(20, seed=1).checkins)


@pytest.mark.parametrize(("users", "pois", "each"), [(1, 8, 40), (50, 333, 60), (300, 100, 5)])
def test_a_city_has_the_size_asked_for_and_ordered_timelines(users, pois, each):
    city = simulate_city(users, pois=pois, checkins_per_user=each)
    assert city.checkins["user"].nunique() == users
    assert len(city.checkins) == pytest.approx(users * each, rel=0.05)
    assert set(city.checkins["poi"]) == set(city.pois["poi"]) and 0.8 * pois <= len(city.pois) <= pois
    assert (city.checkins.groupby("user", observed=True)["timestamp"].diff().dropna() > 300).all()


def test_people_revisit_explore_stay_near_and_keep_hours():
    city = simulate_city()
    visits = city.checkins.astype({"poi": str}).merge(city.pois.astype({"poi": str}))
    assert 0.4 < visits.duplicated(["user", "poi"]).mean() < 0.8
    assert visits.groupby("user", observed=True)["latitude"].std().mean() < 0.7 * visits["latitude"].std()
    hour = (visits["timestamp"] / 3600 + visits["utc_offset"] / 60) % 24
    assert np.median(hour[visits["category"] == "Station"]) < 10 < 19 < np.median(hour[visits["category"] == "Bar"])
    assert set(city.friends["source"]) <= set(visits["user"]) and len(city.friends) > 200


@pytest.mark.parametrize("users", [0, 10**9])
def test_an_impossible_size_is_refused(users):
    with pytest.raises(UserError, match="A simulated city"):
        simulate_city(users)


def test_the_sample_files_convert_back_to_the_city(tmp_path):
    assert main(["simulate", "--users=20", f"--output={tmp_path / 'new'}"]) == 0
    convert(tmp_path / "new/checkins.csv", pois=tmp_path / "new/places.csv", name="city", data_path=tmp_path)
    converted = pd.read_csv(tmp_path / "city/city.inter", sep="\t").iloc[:, :4]
    assert converted.to_numpy().tolist() == simulate_city(20).checkins.to_numpy().tolist()
    assert read_manifest(tmp_path / "city").simulated


@pytest.mark.parametrize(("last", "simulated"), [("1", True), ("false", False), ("", False), ("maybe", False)])
def test_data_is_simulated_only_if_every_row_says_so(tmp_path, last, simulated):
    visits = {"user": "ann", "poi": "cafe", "lat": 35.68, "lon": 139.76, "time": "2024-05-01T08:30"}
    summary = convert(pd.DataFrame(visits | {"simulated": ["true"] * 200 + [last]}), name="city", data_path=tmp_path)
    assert read_manifest(summary.folder).simulated == simulated


def test_a_run_on_a_store_with_some_simulated_rows_shows_nobody(tmp_path):
    store = tmp_path / "city.db"
    assert main(["simulate", "--users=12", f"--output={tmp_path}"]) == 0
    import_checkins(tmp_path / "checkins.csv", pois=tmp_path / "places.csv", store=store)
    real = {"user": "ann", "poi": "flat", "lat": -1.3, "lon": 36.8, "time": "2024-03-01T08:30"}
    import_checkins(pd.DataFrame([real]), store=store)
    convert(store=store, name="mixed", data_path=tmp_path)
    results = run("Visitors", "mixed", data_path=tmp_path, output=tmp_path / "run", report=False)
    assert results.dataset.simulated
    assert not results.shows_examples


@pytest.mark.parametrize("name", ["checkins.csv", "places.csv"])
def test_the_sample_files_replace_nothing(tmp_path, capsys, name):
    (tmp_path / name).write_text("real")
    assert main(["simulate", f"--output={tmp_path}"]) == 2
    assert f"{name} is there already" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["real"]
