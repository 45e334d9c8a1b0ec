# Defaults for every run. Strongest first: flags, --config_files, protocol/NAME.yaml, dataset/NAME.yaml,
# model/MODEL.yaml, this file.

# Files
data_path: dataset_atomic       # holds NAME/NAME.inter
raw_path: null                  # where a named dataset's upstream files are, instead of downloading them
checkpoint_dir: null            # where a Trainer's fit saves the model; `run` saves under --output
demo_users: 200                 # size of the simulated city
USER_ID_FIELD: user_id
ITEM_ID_FIELD: item_id
TIME_FIELD: timestamp
RATING_FIELD: rating
LATITUDE_FIELD: latitude
LONGITUDE_FIELD: longitude
CATEGORY_FIELD: category
field_separator: "\t"
seq_separator: " "
encoding: utf-8
load_col: null                  # further columns for your own model; the fields above are always loaded
benchmark_filename: null        # the files of `split: given`; null means [train, valid, test]

# Protocol
protocol: null                  # a file in protocol/ by its name, or your own by its path
prefer_given: false             # data that comes with its own parts keeps them, whatever split and filter stand beside this
repeat_seconds: 300             # drop a check-in this soon after the user's previous one at the same POI; 0 is off
min_poi_users: 1                # distinct users; above 1, the filter hints at the future
min_poi_train_users: 0          # distinct users in the training part, which hints at nothing; applied after the split
min_user_checkins: 5
user_inter_num_interval: null   # RecBole's filters, which count rows
item_inter_num_interval: null
val_interval: null              # keep the check-ins whose values pass, as in {rating: "[3,inf)", category: [Bar, Park]}
split: null                     # global, user, last or given; null means global, or user for data without real dates
split_ratios: null              # null means [70, 15, 15] for user and [80, 10, 10] for global
train_fraction: 1.0             # keep this share of the training check-ins
cold_users: 0.0                 # keep this share of the users out of training...
cold_history: 3                 # ...with only this many first check-ins as history
# tasks:                        # any of future, new and next; all by default
query_time: false               # tell models the target's time in `next`
next_targets: all               # or session_end
history: whole                  # or session: in `next`, models read only the check-ins since the last gap of over 24 h;
                                # or training+session: the user's training check-ins, and then those
max_queries: null               # per task; above it, a seeded sample of users is evaluated
valid_next_queries: 5000        # validation samples this many `next` queries; null takes all
sample_seed: 0                  # seeds the samples above, which stay the same for every model and seed
refit: null                     # valid: train again on training + validation before the test; all: on everything after it

# Results
seeds: [2020]
topk: [1, 5, 10, 15, 20]
metrics: [precision, recall, hit, ndcg, mrr, map, pooledrecall, pooledf1, f1, coverage, distance, novelty, diversity]
reference: null                 # the model that the others are tested against; null means each column's best
tail_ratio: null                # of RecBole's tailpercentage; null means 0.1
metric_decimal_place: 4         # in tables; results.json keeps every digit
counting_models: true           # add Visitors and OwnVisits to the table
skip_test: false                # score the validation part only, while choosing settings
report: true                    # also write the tables, plots, report.html and TensorBoard logs
examples: null                  # show a few users' places in the report; null means only for a named dataset
save_lists: false
save_split: false
saved_history: 100              # a query's latest check-ins in the saved split's queries-next.jsonl; 0 writes no .jsonl
show_progress: true

# Training. These can differ by model: --MODEL.key=value, or a `MODEL:` block.
epochs: 100
train_batch_size: 2048
learner: adam
learning_rate: 0.001
lr_schedule: null               # as in {warmup_epochs: 1, factor: 0.2, patience: 3}: cut the rate when validation stalls
momentum: 0.0                   # for learner: sgd
weight_decay: 0.0
clip_grad_norm: null
train_neg_sample_args: {distribution: uniform, sample_num: 1}   # unused where the loss needs no negatives
repeatable: null                # may a visited POI be a negative? null: yes for sequential models, no for the rest
shuffle: true
require_pow: false
transform: null
binary_matrix: true             # inter_matrix and history matrices count a revisited POI once
private_categories: null        # such places tell HabitRank's crowd nothing; null means homes and residences
eval_step: 1                    # validate every so many epochs; 0 never does, and keeps the last epoch
stopping_step: 10               # stop when no task has improved for so many validations; 0 never stops early
# valid_metric:                 # as in {new: recall@20}; by default each task's own, which core/tasks.py names
tuning_trials: null             # the budget that tables state for a model; `tune` writes it into best.yaml...
tuned_on: null                  # ...with the dataset's name
eval_batch_size: 4000000        # scores held at once
log_batches: false              # keep every batch's losses in results.json, not only each epoch's mean
use_gpu: true
gpu_id: "0"
enable_amp: false               # mixed precision
enable_scaler: false
reproducibility: true
MAX_ITEM_LIST_LENGTH: 50
LABEL_FIELD: label
NEG_PREFIX: neg_
LIST_SUFFIX: _list
ITEM_LIST_LENGTH_FIELD: item_length
POSITION_FIELD: position_id
