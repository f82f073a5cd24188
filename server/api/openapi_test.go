package api

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/warren/warren/server/api/model"
)

type schema struct {
	Ref        string `yaml:"$ref"`
	Type       string
	AllOf      []schema `yaml:"allOf"`
	Properties map[string]schema
}

type description struct {
	Paths      map[string]map[string]yaml.Node
	Components struct {
		Schemas               map[string]schema
		Parameters, Responses map[string]yaml.Node
	}
}

func readDescription(t *testing.T) (d description) {
	t.Helper()
	if err := yaml.Unmarshal(openAPI, &d); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestOpenAPIAgreesWithRoutes(t *testing.T) {
	described := map[string]string{}
	for path, item := range readDescription(t).Paths {
		delete(item, "parameters")
		for method, node := range item {
			var operation struct {
				Tag string `yaml:"x-user-tag"`
			}
			if err := node.Decode(&operation); err != nil {
				t.Fatal(err)
			}
			described[strings.ToUpper(method)+" "+path] = operation.Tag
		}
	}
	for _, rt := range routes {
		name := rt.method + " " + rt.path
		if got, want := described[name], cmp.Or(rt.access.tag, "none"); got != want {
			t.Errorf("%s is described with the tag %q, want %q", name, got, want)
		}
		delete(described, name)
	}
	for name := range described {
		t.Errorf("%s is described, but is no route", name)
	}
}

func TestOpenAPIReferencesResolve(t *testing.T) {
	c := readDescription(t).Components
	known := map[string][]string{
		"schemas": slices.Collect(maps.Keys(c.Schemas)), "parameters": slices.Collect(maps.Keys(c.Parameters)), "responses": slices.Collect(maps.Keys(c.Responses)),
	}
	for _, ref := range regexp.MustCompile(`#/components/(\w+)/(\w+)`).FindAllStringSubmatch(string(openAPI), -1) {
		if !slices.Contains(known[ref[1]], ref[2]) {
			t.Errorf("%s is not defined", ref[0])
		}
	}
}

func TestOpenAPIAgreesWithModel(t *testing.T) {
	schemas := readDescription(t).Components.Schemas
	unchecked := maps.Clone(schemas)
	var names func(schema) []string
	names = func(s schema) []string {
		all := slices.Collect(maps.Keys(s.Properties))
		for _, part := range s.AllOf {
			name := strings.TrimPrefix(part.Ref, "#/components/schemas/")
			all = append(all, names(schemas[name])...)
		}
		return all
	}
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		for of.Kind() == reflect.Slice || of.Kind() == reflect.Pointer {
			of = of.Elem()
		}
		if of.Kind() != reflect.Struct {
			return
		}
		if name, _, _ := strings.Cut(of.Name(), "["); name != "" {
			delete(unchecked, name)
			if got, want := distinct(names(schemas[name])), slices.Sorted(maps.Keys(jsonFields(of))); !slices.Equal(got, want) {
				t.Errorf("%s is described with\n%v, want\n%v", name, got, want)
			}
		}
		for f := range of.Fields() {
			check(f.Type)
		}
	}
	for _, root := range []any{
		model.Error{}, model.Page[int]{}, model.Overview{}, model.Cluster{}, model.NewNode{},
		model.Stream{}, model.NewStream{}, model.Group{}, model.GroupOffset{}, model.Reset{}, model.ClusterName{}, model.FeatureFlag{}, model.AlarmsHealth{},
		model.PortHealth{}, model.ProtocolHealth{}, model.Attention{}, model.Credentials{}, model.WhoAmI{}, model.UserNames{}, model.VHost{},
		model.LimitSet{}, model.LimitValue{}, model.PolicyPreview{}, model.Definitions{}, model.Queue{}, model.Exchange{}, model.Explain{},
		model.Explanation{}, model.Connection{}, model.Channel{}, model.Publish{}, model.Published{}, model.Get{}, model.Got{},
		model.PeekPage{}, model.Move{}, model.Moved{}, model.Import{}, model.Imported{}, model.Shovel{}, model.ShovelDefinition{},
	} {
		check(reflect.TypeOf(root))
	}
	for name := range unchecked {
		t.Errorf("%s is described, but is not in the model", name)
	}
}
