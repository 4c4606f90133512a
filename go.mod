module github.com/halogo/halogo

go 1.24.0
