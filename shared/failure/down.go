package failure

type clusterDown struct{ error }

func (e clusterDown) Unwrap() []error { return []error{e.error, ErrClusterDown} }

// ClusterDown has err wrap ErrClusterDown, and keeps its text and its sort.
func ClusterDown(err error) error { return clusterDown{err} }
