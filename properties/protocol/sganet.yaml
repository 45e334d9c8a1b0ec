# Zhang, Zhu and Yue 2022: new POIs. The paper names no filter, split or k, so the dataset's own stand.
tasks: [new]
metrics: [precision@10, recall@10, f1@10, map@10]
valid_metric: {new: recall@10}
