"""RecBole's keys that mean something else here: translated, noted as having no effect, or refused with the reason."""

from typing import Any

from recbole_poi.errors import UserError, did_you_mean

NO_EFFECT = {
    "state": "logs always go to standard error",
    "worker": "batches are sliced from one array, with no worker processes",
    "checkpoint_dir": "models are saved under --output",
    "save_dataset": "preparing the data is quick, so it is never cached",
    "dataset_save_path": "preparing the data is quick, so it is never cached",
    "save_dataloaders": "loaders are never cached",
    "dataloaders_save_path": "loaders are never cached",
    "wandb_project": "there is no Weights & Biases logging",
    "loss_decimal_place": "losses are stored in full",
    "valid_metric_bigger": "each metric knows its own direction",
    "filter_inter_by_user_or_item": "every check-in counts, whether or not .user and .item list its ids",
    **dict.fromkeys(
        ["HEAD_ENTITY_ID_FIELD", "TAIL_ENTITY_ID_FIELD", "RELATION_ID_FIELD", "ENTITY_ID_FIELD", "kg_reverse_r"],
        "knowledge graphs aren't loaded",
    ),
    **dict.fromkeys(["entity_kg_num_interval", "relation_kg_num_interval"], "knowledge graphs aren't loaded"),
}

_NORMALISING = "it would rescale times and coordinates by test rows too. Remove it: models scale what they need"
_NO_SIDE_FILES = "only .inter, .item, .user and .net are read. Remove it, and load other files in your model"
_OLD_SAMPLING = "RecBole 1.1 replaced it. Use train_neg_sample_args"
REFUSED = {
    "normalize_all": _NORMALISING,
    "normalize_field": _NORMALISING,
    "discretization": _NORMALISING,
    "numerical_features": "it serves context-aware models, which don't run here. Load the columns with load_col",
    "rm_dup_inter": "it would delete the revisits, which are most of what there is to predict. "
    "Use repeat_seconds to drop double taps, or tasks: [new] to score first visits only",
    "val_interval": "rows aren't filtered by value. Cut the data with `convert --bbox`, --since or --until",
    "threshold": "every check-in is a positive. Remove it",
    "unload_col": "only the columns that load_col names are loaded. Use load_col",
    "unused_col": "only the columns that load_col names are loaded. Use load_col",
    "seq_len": "list columns are kept whole. For histories, use MAX_ITEM_LIST_LENGTH",
    "additional_feat_suffix": _NO_SIDE_FILES,
    "preload_weight": _NO_SIDE_FILES,
    "alias_of_user_id": "friendships in .net are matched to users already. Remove it",
    "alias_of_item_id": "histories are built from the check-ins, not read from list columns. Remove it",
    "alias_of_entity_id": _NO_SIDE_FILES,
    "alias_of_relation_id": _NO_SIDE_FILES,
    "log_wandb": "there is no Weights & Biases logging. The losses are in results.json",
    "neg_sampling": _OLD_SAMPLING,
    "training_neg_sample_num": _OLD_SAMPLING,
    "eval_setting": "RecBole 1.0 replaced it. Use split",
    "nproc": "start several processes with torchrun instead",
}
TRANSLATED = ("eval_args", "seed")


def translate(key: str, value: Any, source: str) -> dict[str, Any]:
    """Our keys for one key of RecBole's; any other key comes back as it is."""
    if key == "eval_args":
        return _split_of(value, f"eval_args in {source}")
    if key == "seed":
        return {"seeds": value}
    if key == "benchmark_filename" and value:
        return {key: value, "split": "given"}
    if key == "train_neg_sample_args" and isinstance(value, dict):
        if value.get("dynamic"):
            raise UserError(f"{key} in {source}: dynamic negatives aren't supported. Use uniform or popularity.")
        if value.get("distribution", "uniform") in (None, "none"):
            return {key: None}
    if key in REFUSED:
        if value:
            raise UserError(f"{key} in {source} is refused: {REFUSED[key]}.")
        return {}
    return {key: value}


def _split_of(args: Any, where: str) -> dict[str, Any]:
    parts = ("split", "order", "mode", "group_by")
    if not isinstance(args, dict):
        raise UserError(f"{where} must be a mapping of {', '.join(parts)}.")
    for key in args:
        if key not in parts:
            raise UserError(f"{where} has an unknown key {key}.{did_you_mean(str(key), parts)}")
    if args.get("order", "TO") != "TO":
        raise UserError(f"{where}: order {args['order']} would train on check-ins later than the test's. Use TO.")
    mode = args.get("mode", "full")
    for name in mode.values() if isinstance(mode, dict) else [mode]:
        if name != "full":
            raise UserError(
                f"{where}: mode {name} ranks a sample of POIs, which can reverse the order of models. "
                "Use mode: full, with max_queries if it is slow."
            )
    group = str(args.get("group_by", "user")).lower()
    if group not in ("user", "none"):
        raise UserError(f"{where}: group_by must be user or none, not {args['group_by']}.")
    match args.get("split"):
        case None:
            return {"split": "global"} if group == "none" else {}
        case {"RS": ratios}:
            return {"split": "user" if group == "user" else "global", "split_ratios": ratios}
        case {"LS": "valid_and_test"}:
            return {"split": "last"}
    raise UserError(f"{where}: use split: {{RS: [0.7, 0.15, 0.15]}} or split: {{LS: valid_and_test}}.")
