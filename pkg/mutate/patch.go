package mutate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A function here that takes a pointer into the typed pod changes the pod, and returns the operation that does the same
// to its JSON. The others only build an operation. Operations add single elements and never rewrite a list, so fields
// that our types lack stay where they are.

func add[T any](pointer string, value T) jsonpatch.Operation {
	return jsonpatch.NewOperation("add", pointer, value)
}

func remove(pointer string) jsonpatch.Operation {
	return jsonpatch.NewOperation("remove", pointer, nil)
}

func set[T any](pointer string, field *T, value T) jsonpatch.Operation {
	*field = value
	return add(pointer, value)
}

func setOptional[T any](pointer string, field **T, value T) jsonpatch.Operation {
	*field = &value
	return add(pointer, value)
}

// ensure creates an object that is absent, and adds that step to operations.
func ensure[T any](operations []jsonpatch.Operation, pointer string, field **T) []jsonpatch.Operation {
	if *field != nil {
		return operations
	}
	*field = new(T)
	return append(operations, add(pointer, struct{}{}))
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func setKey(pointer string, into *map[string]string, key, value string) jsonpatch.Operation {
	wasEmpty := put(into, key, value)
	return keyAddition(pointer, wasEmpty, key, value)
}

func setQuantity(
	pointer string,
	into *corev1.ResourceList,
	name corev1.ResourceName,
	value resource.Quantity,
) jsonpatch.Operation {
	wasEmpty := put(into, name, value)
	return keyAddition(pointer, wasEmpty, string(name), value.String())
}

// put sets a key, making the map if need be. It reports whether the map was empty, and so absent from the JSON.
func put[M ~map[K]V, K comparable, V any](into *M, key K, value V) (wasEmpty bool) {
	wasEmpty = len(*into) == 0
	if wasEmpty {
		*into = M{}
	}
	(*into)[key] = value
	return wasEmpty
}

func keyAddition(pointer string, wasEmpty bool, key, value string) jsonpatch.Operation {
	if wasEmpty {
		return add(pointer, map[string]string{key: value})
	}
	return add(pointer+"/"+pointerEscapes.Replace(key), value)
}

func insert[T any](pointer string, list *[]T, index int, item T) jsonpatch.Operation {
	length := len(*list)
	*list = slices.Insert(*list, index, item)
	return insertion(pointer, length, index, item)
}

// insertion is the operation that puts an item into a list of the given length.
func insertion[T any](pointer string, length, index int, item T) jsonpatch.Operation {
	switch {
	case length == 0:
		return add(pointer, []T{item})
	case index == length:
		return add(pointer+"/-", item)
	}
	return add(pointer+"/"+strconv.Itoa(index), item)
}

func push[T any](pointer string, list *[]T, item T) jsonpatch.Operation {
	return insert(pointer, list, len(*list), item)
}

func sortedKeys[V any](m map[string]V) []string {
	if len(m) == 0 {
		return nil
	}
	keys := slices.AppendSeq(make([]string, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}

func keyed(field, key string) string { return field + "[" + key + "]" }

func indexed(field string, index int) string { return keyed(field, strconv.Itoa(index)) }
