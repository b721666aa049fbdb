package engine

// With returns an Engine that has other options and the same connection, which spares tests
// fetching the OpenAPI models for every pass.
func (e *Engine) With(options Options) (*Engine, error) {
	options, err := options.complete()
	return &Engine{options, e.client}, err
}
